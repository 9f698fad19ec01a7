"""Beam search over the spans of a chain."""

from typing import Any

import numpy as np

from ..jit import allocating_kernel, helper, index, kernel, subroutine
from ..records import LINEAR, BestTrees, Chart, Ints, Network, Spans
from .arithmetic import ZERO, squash
from .products import BLOCK, in_strips, multiply
from .quantized import Quantized, quantized_product


@helper
def _is_wrong(spans: Spans, first: int, last: int) -> Any:
    if not spans.supervised:
        return False
    return last > spans.reach[first, 0] or first < spans.reach[last, 1]


@kernel
def mark_spans(spans: Spans, held: int, kept: Ints) -> None:
    """Sets `kept` [longest, leaves] to 1 at each span of a chain, and to 0 elsewhere.

    With `held`, wrong spans are left out too.
    """
    for row in range(len(kept)):
        for first in range(spans.leaves):
            last = first + row
            inside = last < spans.leaf_offsets[spans.tree_of_leaf[first] + 1]
            kept[row, first] = inside and not (held and _is_wrong(spans, first, last))


@helper
def _offer(chart: Chart, cell: int, total: Any, split: int, left: int, right: int) -> None:
    """Inserts a subtree into the cell's sorted list, in place of the worst."""
    totals, back, rank = chart.total[cell], chart.back[cell], chart.depth - 1
    while rank and (back[rank - 1, 0] < 0 or total > totals[rank - 1]):
        totals[rank] = totals[rank - 1]
        for field in range(3):
            back[rank, field] = back[rank - 1, field]
        rank -= 1
    totals[rank] = total
    back[rank, 0], back[rank, 1], back[rank, 2] = split, left, right


@helper
def _inputs(spans: Spans, chart: Chart, left: int, right: int, span: Any) -> Any:
    """The five vectors whose sum a parent squashes. `left` and `right` are rows of `projected`."""
    first, split, last = span
    between = chart.context[split - spans.tree_of_leaf[split]]
    children = chart.projected[left, 0], chart.projected[right, 1]
    return children[0], children[1], chart.outer[first, 0], between, chart.outer[last, 1]


@helper
def _parent(network: Network, x: Any, d: int) -> Any:
    return squash(x[0][d] + x[1][d] + x[2][d] + x[3][d] + x[4][d], network.gain)


@subroutine
def _fill_diagonal(network: Network, spans: Spans, chart: Chart, row: int) -> None:
    beam, worst, weights = chart.beam, chart.depth - 1, network.score
    for first in range(spans.leaves):
        cell, last = chart.cell[row, first], first + row
        if cell < 0:
            continue
        cost = chart.cost if _is_wrong(spans, first, last) else ZERO
        # The splits are the inner loop, and short on branches, so that their loads overlap.
        for ranks in range(beam * beam):
            left_rank, right_rank = divmod(ranks, beam)
            for split in range(first, last):
                left = chart.cell[split - first, first]
                right = chart.cell[last - split - 1, split + 1]
                if min(left, right) < 0:
                    continue
                if (
                    ranks
                    and min(chart.back[left, left_rank, 0], chart.back[right, right_rank, 0]) < 0
                ):
                    continue
                rows = left * beam + left_rank, right * beam + right_rank
                x, score = _inputs(spans, chart, rows[0], rows[1], (first, split, last)), ZERO
                for d in range(len(weights)):
                    score += weights[d] * _parent(network, x, d)
                total = score + chart.total[left, left_rank] + chart.total[right, right_rank] + cost
                if total > chart.total[cell, worst] or chart.back[cell, worst, 0] < 0:
                    _offer(chart, cell, total, split, left_rank, right_rank)
        for rank in range(beam):
            out, back = chart.vectors[cell * beam + rank], chart.back[cell, rank]
            split = back[0] + 0
            if split < 0:
                for d in range(len(out)):
                    out[d] = ZERO
                continue
            left = chart.cell[split - first, first] * beam + back[1]
            right = chart.cell[last - split - 1, split + 1] * beam + back[2]
            x = _inputs(spans, chart, left, right, (first, split, last))
            for d in range(len(out)):
                out[d] = _parent(network, x, d)


@allocating_kernel
def fill_chart(
    network: Network, spans: Spans, chart: Chart, ends: Ints, quantized: Quantized | None
) -> None:
    """Finds the best subtrees of every cell but the leaves', narrow spans first.

    `ends` [longest] is on the host, and counts the cells up to each width. The CPU uses
    `quantized` in place of `network.compose`, if that is given.
    """
    projected = chart.projected.reshape(len(chart.projected), 2 * network.width)
    if quantized is None:
        strips = in_strips(network.compose, index(0), 2 * network.width)
        no_bias = np.empty(0, np.float32)
    for row in range(1, len(ends)):
        _fill_diagonal(network, spans, chart, row)
        end = ends[row] * chart.beam
        for first in range(ends[row - 1] * chart.beam, end, BLOCK):
            rows = slice(first, min(first + BLOCK, end))
            if quantized is None:
                multiply(chart.vectors[rows], strips, no_bias, index(LINEAR), projected[rows])
            else:
                quantized_product(chart.vectors[rows], quantized, index(0), projected[rows])


@kernel
def backtrack(spans: Spans, chart: Chart, best: BestTrees) -> None:
    """Reads each chain's best tree off the chart."""
    for tree in range(len(spans.leaf_offsets) - 1):
        begin, end = spans.leaf_offsets[tree], spans.leaf_offsets[tree + 1]
        root = end - tree - 2
        if end - begin < 2:
            continue
        best.entry[root] = chart.cell[end - begin - 1, begin] * chart.beam
        best.span[root, 0], best.span[root, 1] = begin, end - 1
        for merge in range(root, begin - tree - 1, -1):
            cell, rank = divmod(best.entry[merge], chart.beam)
            back, span = chart.back[cell, rank], best.span[merge]
            best.wrong[merge] = _is_wrong(spans, span[0], span[1])
            best.merge_of_edge[back[0] - tree] = merge
            for side in range(2):
                first = back[0] + 1 if side else span[0]
                last = span[1] if side else back[0]
                child = merge - 1 if side else merge - (span[1] - back[0])
                best.children[merge, side] = first if first == last else spans.leaves + child
                if first < last:
                    best.entry[child] = (
                        chart.cell[last - first, first] * chart.beam + back[1 + side]
                    )
                    best.span[child, 0], best.span[child, 1] = first, last
