"""The loops that find where regions touch.

Here and in the other loops, NumPy's functions and slice assignments stay outside the compiled
code: each would add seconds to a user's first run.
"""

import numpy as np

from .loops import Array, compiled


@compiled
def crossings_along(cells: Array, length: int, step: int, out: Array) -> int:
    """Lists the flat cells that differ from their next along an axis of this length and step.

    `out` takes their indices, and needs room for every cell. Returns their number.
    """
    count = 0
    for start in range(0, len(cells), length * step):
        here, ahead = cells[start:], cells[start + step : start + length * step]
        for j in range(len(ahead)):
            out[np.uint64(count)] = start + j  # written either way, since a branch costs more
            count += here[j] != ahead[j]
    return count


def sorted_by(keys: Array, order: Array) -> Array:
    """`order`, stably sorted by its items' `keys`, which are small and not negative."""
    counts, result = np.bincount(keys), np.empty_like(order)
    _place(keys, order, np.cumsum(counts) - counts, result)
    return result


def number_pairs(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The distinct unordered pairs in sorted order, which of them each pair is, and the counts."""
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    order = sorted_by(lower, sorted_by(upper, np.arange(len(first))))
    numbers, starts = np.empty_like(order), np.empty_like(order)
    starts = starts[: _number(lower, upper, order, numbers, starts)]
    pairs = np.stack([ends.take(order.take(starts)) for ends in (lower, upper)], axis=1)
    return pairs.astype(np.intp), numbers, np.diff(starts, append=len(order))


def renumber_by_table(labels: Array, top: int) -> Array:
    """Flat labels from 0 to `top`, as 0, 1, 2 ... in the same order."""
    used = np.zeros(top + 1, np.int32)
    _mark(labels, used)
    return labels if used.all() else (np.cumsum(used, dtype=np.int32) - 1).take(labels)


@compiled
def add_rows(rows: Array, values: Array, out: Array) -> None:
    """Adds each row of `values` to the row of `out` that `rows` names."""
    for i in range(len(rows)):
        for k in range(values.shape[1]):
            out[rows[i], k] += values[i, k]


@compiled
def _place(keys: Array, order: Array, starts: Array, out: Array) -> None:
    for item in order:
        out[starts[keys[item]]] = item
        starts[keys[item]] += 1


@compiled
def _number(lower: Array, upper: Array, order: Array, numbers: Array, starts: Array) -> int:
    count = 0
    for place in range(len(order)):
        item, last = order[place], order[place - 1]
        if place == 0 or lower[item] != lower[last] or upper[item] != upper[last]:
            starts[count] = place
            count += 1
        numbers[item] = count - 1
    return count


@compiled
def _mark(labels: Array, used: Array) -> None:
    for label in labels:
        used[np.uint32(label)] = 1
