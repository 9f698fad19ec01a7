"""The loops over pixels. They release the GIL, so that images are worked on side by side."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from structpred.backend import cache_on_disk

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]
Pairs = tuple[Array, Array]  # the rows, and the columns, that match in two maps of one picture

ORIENTATIONS = 8
PATCH = 5
_BORDERS = (np.arange(ORIENTATIONS) + 0.5) * np.pi / ORIENTATIONS
_COSINES, _SINES = np.cos(_BORDERS).astype(np.float32), np.sin(_BORDERS).astype(np.float32)


def compiled(function: F) -> F:
    """`function` as machine code that is kept on disk and releases the GIL."""
    loop: Any = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    return cast(F, cache_on_disk(loop))


@compiled
def count_codes(segments: Array, codes: Array, pairs: Pairs, out: Array) -> None:
    """Counts each segment's codes."""
    rows, columns = pairs
    for i in range(len(rows)):
        segment_row, code_row = segments[rows[i, 0]], codes[rows[i, 1]]
        for j in range(len(columns)):
            out[np.uint32(segment_row[columns[j, 0]]), code_row[columns[j, 1]]] += 1


@compiled
def sum_values(segments: Array, values: Array, pairs: Pairs, out: Array) -> None:
    """Sums each segment's vectors, and counts them in the last column."""
    (rows, columns), channels = pairs, values.shape[2]
    for i in range(len(rows)):
        for j in range(len(columns)):
            total = out[segments[rows[i, 0], columns[j, 0]]]
            vector = values[rows[i, 1], columns[j, 1]]
            for channel in range(channels):
                total[channel] += vector[channel]
            total[channels] += 1


@compiled
def orientation_codes(dx: Array, dy: Array, strength: Array, steps: Array, out: Array) -> None:
    """0 below the first step of strength; above it, a code for each step and orientation."""
    for i in range(len(out)):
        x, y = (dx[i], dy[i]) if dy[i] >= 0 else (-dx[i], -dy[i])
        passed = 0
        for border in range(ORIENTATIONS):
            passed += y * _COSINES[border] > x * _SINES[border]
        level = (strength[i] > steps[1]) + (strength[i] > steps[2])
        out[i] = (strength[i] > steps[0]) * (1 + level * ORIENTATIONS + passed % ORIENTATIONS)


@compiled
def normalized_patches(padded: Array, stride: int, out: Array) -> None:
    """Copies patches of a [rows, columns * 3] picture, less their mean and over their contrast."""
    span = 3 * PATCH
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            patch = out[y, x]
            for row in range(PATCH):
                line = padded[y * stride + row, 3 * x * stride :]
                for k in range(span):
                    patch[row * span + k] = line[k]
            total = squares = np.float32(0)
            for k in range(PATCH * span):
                total += patch[k]
                squares += patch[k] * patch[k]
            mean = total / np.float32(PATCH * span)
            variance = squares / np.float32(PATCH * span) - mean * mean
            gain = np.float32(1) / np.sqrt(variance + np.float32(20))  # the 20 quiets noise
            for k in range(PATCH * span):
                patch[k] = (patch[k] - mean) * gain


@compiled
def enlarge_labels(labels: Array, out: Array) -> None:
    """Gives each pixel the label with the most bilinear weight, which leaves no square steps."""
    height, width = labels.shape
    step = width / out.shape[1]
    for y in range(out.shape[0]):
        v = max((y + 0.5) * height / out.shape[0] - 0.5, 0.0)
        upper, lower, down = labels[int(v)], labels[min(int(v) + 1, height - 1)], v - int(v)
        for x in range(out.shape[1]):
            u = max((x + 0.5) * step - 0.5, 0.0)
            left, right, across = int(u), min(int(u) + 1, width - 1), u - int(u)
            a, b, c, d = upper[left], upper[right], lower[left], lower[right]
            out[y, x] = a
            if a == b and a == c and a == d:
                continue
            most = 0.0
            for label in (a, b, c, d):
                above = (1 - across) * (label == a) + across * (label == b)
                below = (1 - across) * (label == c) + across * (label == d)
                weight = above * (1 - down) + below * down
                if weight > most:
                    most, out[y, x] = weight, label


@compiled
def pass_down(children: Array, shares: Array, values: Array) -> None:
    """From the root down, moves each node's row a share of the way to its parent's."""
    for merge in range(len(children) - 1, -1, -1):
        parent = values[len(children) + 1 + merge]
        for child in children[merge]:
            for k in range(len(parent)):
                values[child, k] += shares[merge] * (parent[k] - values[child, k])


@compiled
def add_tree_scores(x: Array, trees: tuple[Array, ...], out: Array) -> None:
    """Adds up [rounds, classes] complete binary trees, whose nodes are laid out as in a heap."""
    splits, thresholds, values = trees
    rounds, classes, inner = splits.shape
    for i in range(len(x)):
        for turn in range(rounds):
            for k in range(classes):
                node = 0
                while node < inner:
                    node = 2 * node + 1 + (x[i, splits[turn, k, node]] > thresholds[turn, k, node])
                out[i, k] += values[turn, k, node - inner]
