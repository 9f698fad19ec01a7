"""What a filled chart says of the trees that lost. These loops only ever run on the CPU.

They take the `cell`, `total` and `back` of a `Chart`. A subtree's *regret* is how far the best
whole tree that has it falls short of the best of all.
"""

from typing import Any

import numpy as np

from .jit import allocating_kernel, helper, kernel
from .records import Floats, Ints, Longs


@helper
def _cap_crossed(span: Ints, splits: Ints, root: int, rival: Any, margins: Floats) -> None:
    """Caps the margins of the merges that a rival span crosses, which lie above its two ends."""
    first, last, regret = rival
    for side in range(2):
        leaf, merge = last if side else first, root
        while span[merge, side] != leaf:
            crosses = span[merge, 0] > first if side else span[merge, 1] < last
            if crosses and regret < margins[merge]:
                margins[merge] = regret
            split = splits[merge]
            if span[merge, 0] == leaf == split or span[merge, 1] == leaf == split + 1:
                break
            merge -= 1 if leaf > split else span[merge, 1] - split


@kernel
def span_margins(
    offsets: Ints,
    cell: Ints,
    total: Floats,
    back: Ints,
    span: Ints,
    splits: Ints,
    regrets: Floats,
    margins: Floats,
) -> None:
    """For each merge of the best trees, the least regret of a span that crosses its `span`.

    `splits` has each merge's last leaf on the left. `regrets`, shaped as `total`, and `margins`
    start at infinity.
    """
    for tree in range(len(offsets) - 1):
        begin, end = offsets[tree] + 0, offsets[tree + 1] + 0
        regrets[cell[end - begin - 1, begin], 0] = 0
        for row in range(end - begin - 1, 0, -1):
            for first in range(begin, end - row):
                here, last, least = cell[row, first], first + row, np.float32(np.inf)
                if here < 0:
                    continue
                for rank in range(total.shape[1]):
                    split, behind = back[here, rank, 0], total[here, 0] - total[here, rank]
                    regret = min(regrets[here, rank], regrets[here, 0] + behind)
                    if split < 0 or not regret < np.inf:
                        continue
                    least = min(least, regret)
                    left = cell[split - first, first], back[here, rank, 1]
                    right = cell[last - split - 1, split + 1], back[here, rank, 2]
                    regrets[left] = min(regrets[left], regret)
                    regrets[right] = min(regrets[right], regret)
                if least < np.inf:
                    _cap_crossed(span, splits, end - tree - 2, (first, last, least), margins)


@helper
def _insert(costs: Floats, keys: Longs, choices: Ints, cost: Any, key: Any, choice: Any) -> None:
    """Puts a subtree into a sorted list, in place of a dearer one of its key or else the last."""
    place = len(costs) - 1
    for other in range(len(costs)):
        if keys[other] == key or costs[other] == np.inf:
            place = other
            break
    if not cost < costs[place]:
        return
    while place and cost < costs[place - 1]:
        costs[place], keys[place] = costs[place - 1], keys[place - 1]
        for field in range(4):
            choices[place, field] = choices[place - 1, field]
        place -= 1
    costs[place], keys[place] = cost, key
    for field in range(4):
        choices[place, field] = choice[field]


@helper
def _key(cell: int, label: int) -> Any:
    """A hash of a labeled span (SplitMix64's finalizer). A tree's key is the sum over its spans."""
    x = np.uint64((cell + 1) * 2**24 + label)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> np.uint64(31)))


@helper
def _cheapest_labels(logits: Floats, costs: Floats, labels: Ints) -> None:
    """The likeliest classes in order, and how far the logit of each is below the first's."""
    for place in range(len(costs)):
        costs[place], labels[place] = np.inf, 0
    for label in range(len(logits)):
        cost, place = -logits[label], len(costs) - 1
        if cost < costs[place]:
            while place and cost < costs[place - 1]:
                costs[place], labels[place] = costs[place - 1], labels[place - 1]
                place -= 1
            costs[place], labels[place] = cost, label
    for place in range(len(costs) - 1, -1, -1):
        costs[place] -= costs[0]


@allocating_kernel
def best_distinct(
    offsets: Ints, cell: Ints, total: Floats, back: Ints, logits: Floats, empty: int, count: int
) -> tuple[Floats, Ints, Ints]:
    """Each chain's `count` best trees that differ in their labeled spans.

    `logits` is [entries, classes], in the units of `total`. The class `empty` marks no span, so
    the many binary trees of one n-ary tree count once.

    Returns:
        The trees' regrets [chains, count], infinite where there are no more; the number of each
        one's spans, likewise; and all the spans [any, 3] as start, stop and class, parents first.
    """
    beam, chains = len(logits) // len(total), len(offsets) - 1
    costs = np.full((len(logits), count), np.inf, np.float32)
    keys = np.zeros((len(logits), count), np.int64)
    # The rank in the cell's list, the place in each child's list, and the class.
    choices = np.zeros((len(logits), count, 4), np.int32)
    regrets, sizes = np.empty((chains, count), np.float32), np.zeros((chains, count), np.int32)
    spans = np.empty((2 * offsets[chains] * count, 3), np.int32)
    label_costs, labels = np.empty(count, np.float32), np.empty(count, np.int32)
    stack, written = np.empty((len(cell) + 1, 4), np.int64), 0
    lists, scratch = (costs, keys, choices), (label_costs, labels)
    for tree in range(chains):
        begin, end = offsets[tree] + 0, offsets[tree + 1] + 0
        _list_subtrees(begin, end, cell, total, back, logits, empty, lists, scratch)
        root = cell[end - begin - 1, begin] * beam
        for place in range(count):
            regrets[tree, place] = costs[root, place]
            if costs[root, place] < np.inf:
                stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = begin, end - 1, 0, place
                size = _write_spans(begin, cell, back, choices, empty, stack, spans[written:])
                sizes[tree, place], written = size, written + size
    return regrets, sizes, spans[:written]


@kernel
def _list_subtrees(
    begin: int,
    end: int,
    cell: Ints,
    total: Floats,
    back: Ints,
    logits: Floats,
    empty: int,
    lists: Any,
    scratch: Any,
) -> None:
    (costs, keys, choices), (label_costs, labels) = lists, scratch
    beam, count = len(logits) // len(total), len(labels)
    for row in range(end - begin):
        for first in range(begin, end - row):
            here, last = cell[row, first], first + row
            for own in range(beam if here >= 0 else 0):
                entry = here * beam + own
                if back[here, own, 0] < 0:
                    break
                _cheapest_labels(logits[entry], label_costs, labels)
                # A cell's best entry stands for all of its subtrees, each at its regret.
                for rank in range(own, own + 1 if own or not row else total.shape[1]):
                    split = back[here, rank, 0]
                    if split < 0:
                        break
                    left = right = entry
                    if row:
                        left = cell[split - first, first] * beam + back[here, rank, 1]
                        right = cell[last - split - 1, split + 1] * beam + back[here, rank, 2]
                    behind = total[here, own] - total[here, rank]
                    # A choice at these three places has (a + 1)(b + 1)(c + 1) - 1 better ones.
                    for a in range(count if row else 1):
                        for b in range(count // (a + 1) if row else 1):
                            below = costs[left, a] + costs[right, b] if row else np.float32(0)
                            for c in range(count // ((a + 1) * (b + 1))):
                                cost = behind + below + label_costs[c]
                                if not cost < costs[entry, count - 1]:
                                    break
                                key = keys[left, a] + keys[right, b] if row else 0
                                key += 0 if labels[c] == empty else _key(here, labels[c])
                                choice = rank, a, b, labels[c] + 0
                                _insert(
                                    costs[entry], keys[entry], choices[entry], cost, key, choice
                                )


@kernel
def _write_spans(
    begin: int, cell: Ints, back: Ints, choices: Ints, empty: int, stack: Longs, spans: Ints
) -> int:
    """Follows the choices down from the stack's first row: first, last, rank and place."""
    beam, pending, size = len(choices) // len(back), 1, 0
    while pending:
        pending -= 1
        top = stack[pending]
        first, last, here = top[0], top[1], cell[top[1] - top[0], top[0]]
        choice = choices[here * beam + top[2], top[3]]
        if choice[3] != empty:
            spans[size, 0], spans[size, 1] = first - begin, last + 1 - begin
            spans[size, 2], size = choice[3], size + 1
        for side in range(1 if first < last else -1, -1, -1):
            top, split = stack[pending], back[here, choice[0], 0]
            top[0], top[1] = (split + 1, last) if side else (first, split + 0)
            top[2], top[3] = back[here, choice[0], 1 + side], choice[1 + side]
            pending += 1
    return size
