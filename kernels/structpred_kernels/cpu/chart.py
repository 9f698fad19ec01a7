"""Beam search over the spans of a chain."""

from typing import Any

from ..jit import helper, kernel
from ..records import Chart, Floats, Ints, Network
from .arithmetic import ZERO, squash


@helper
def _offer(chart: Chart, cell: int, total: Any, left: int, right: int, split: int) -> None:
    """Inserts a subtree into the cell's sorted entries, in place of the worst."""
    best = cell * chart.beam
    place = best + chart.beam - 1
    while place > best and (chart.back[place - 1, 0] < 0 or total > chart.total[place - 1]):
        chart.total[place] = chart.total[place - 1]
        for field in range(3):
            chart.back[place, field] = chart.back[place - 1, field]
        place -= 1
    chart.total[place] = total
    chart.back[place, 0], chart.back[place, 1], chart.back[place, 2] = left, right, split


@kernel
def fill_diagonal(network: Network, chart: Chart, width: int, begin: int, hidden: Floats) -> None:
    """Finds the best subtrees of the cells from `begin`, which all span `width` leaves.

    `hidden` is [cells * beam, n] and gets their vectors, for the caller to project.
    """
    beam, gain, weights = chart.beam, network.gain, network.score
    for cell in range(begin, begin + len(hidden) // beam):
        first = chart.first[cell]
        last = first + width - 1
        before, after, cost = chart.outer[first, 0], chart.outer[last, 1], chart.cost[cell]
        worst, gap = (cell + 1) * beam - 1, chart.gap[first] - first
        # The splits are the inner loop, and short on branches, so that their loads overlap.
        for ranks in range(beam * beam):
            left_rank, right_rank = divmod(ranks, beam)
            for split in range(first, last):
                left = chart.cell[split - first, first] * beam + left_rank
                right = chart.cell[last - split - 1, split + 1] * beam + right_rank
                if min(left, right) < 0:
                    continue
                if ranks and min(chart.back[left, 0], chart.back[right, 0]) < 0:
                    continue
                a, b = chart.projected[left, 0], chart.projected[right, 1]
                between, score = chart.context[gap + split], ZERO
                for d in range(len(weights)):
                    x = a[d] + b[d] + before[d] + between[d] + after[d]
                    score += weights[d] * squash(x, gain)
                total = score + chart.total[left] + chart.total[right] + cost
                if total > chart.total[worst] or chart.back[worst, 0] < 0:
                    _offer(chart, cell, total, left, right, split)
        for entry in range(cell * beam, (cell + 1) * beam):
            out, back = hidden[entry - begin * beam], chart.back[entry]
            if back[0] >= 0:
                a, b = chart.projected[back[0], 0], chart.projected[back[1], 1]
                between = chart.context[gap + back[2]]
                for d in range(len(out)):
                    out[d] = squash(a[d] + b[d] + before[d] + between[d] + after[d], gain)


@kernel
def backtrack(chart: Chart, leaf_offsets: Ints, entries: Ints, children: Ints, span: Ints) -> None:
    """Reads each best tree off the chart: every merge's entry, children, first and last leaf."""
    for tree in range(len(leaf_offsets) - 1):
        begin, end = leaf_offsets[tree], leaf_offsets[tree + 1]
        root = end - tree - 2
        if end - begin < 2:
            continue
        entries[root] = chart.cell[end - begin - 1, begin] * chart.beam
        span[root, 0], span[root, 1] = begin, end - 1
        for merge in range(root, begin - tree - 1, -1):
            back = chart.back[entries[merge]]
            for side in range(2):
                first = back[2] + 1 if side else span[merge, 0]
                last = span[merge, 1] if side else back[2]
                child = merge - 1 if side else merge - (span[merge, 1] - back[2])
                children[merge, side] = first if first == last else chart.leaves + child
                if first < last:
                    entries[child], span[child, 0], span[child, 1] = back[side], first, last
