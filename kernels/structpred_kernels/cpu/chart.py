"""Beam search over the spans of a chain.

A parent's input x is a term of its left child plus a term of its right child, and its vector is
1 - 2 gain / (1 + exp(2 gain x)). So each child's factor of that exponential is worked out once,
and a split then costs one product and one division for each dimension.
"""

from typing import Any

import numpy as np
from numpy import float32

from ..jit import allocating_kernel, helper, index, kernel, subroutine, unsigned
from ..records import LINEAR, BestTrees, Chart, Floats, Ints, Network, Spans
from .arithmetic import ONE, ZERO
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
def _offer(chart: Chart, cell: int, value: Any, split: int, left: int, right: int) -> None:
    """Inserts a subtree into the cell's sorted list, in place of the worst."""
    totals, back, rank = chart.total[cell], chart.back[cell], chart.depth - 1
    while rank and (back[rank - 1, 0] < 0 or value > totals[rank - 1]):
        totals[rank] = totals[rank - 1]
        for field in range(3):
            back[rank, field] = back[rank - 1, field]
        rank -= 1
    totals[rank] = value
    back[rank, 0], back[rank, 1], back[rank, 2] = split, left, right


@helper
def _exp(x: Any) -> Any:
    """Within 1e-5 of its value, between -80 and 80, in arithmetic that LLVM can vectorize."""
    x = min(max(x, float32(-80)), float32(80)) * float32(1.442695041)
    whole = np.rint(x)
    f = x - whole
    series = (float32(1.327647e-3) * f + float32(9.675541e-3)) * f + float32(5.550713e-2)
    series = ((series * f + float32(0.2402212)) * f + float32(0.6931470)) * f + ONE
    return series * np.int32((np.int32(whole) + 127) << 23).view(float32)


@subroutine
def _exponentiate(network: Network, spans: Spans, chart: Chart, row: int) -> None:
    """Turns a diagonal's `projected` into the factors that each entry gives its parents."""
    scale = network.gain + network.gain
    for first in range(spans.leaves):
        cell, last = chart.cell[row, first], first + row
        if cell < 0:
            continue
        # At a chain's end this is another's gap, but no span there is a left child.
        between = chart.context[min(last - spans.tree_of_leaf[last], len(chart.context) - 1)]
        before, after = chart.outer[first, 0], chart.outer[last, 1]
        for entry in range(
            cell * chart.beam, (cell + 1) * chart.beam if row else cell * chart.beam + 1
        ):
            left, right = chart.projected[entry, 0], chart.projected[entry, 1]
            for d in range(len(left)):
                left[d] = _exp(scale * (left[d] + before[d] + between[d]))
            for d in range(len(right)):
                right[d] = _exp(scale * (right[d] + after[d]))


@helper
def _parent(network: Network, left: Floats, right: Floats, d: int) -> Any:
    """One dimension of the parent's vector, from its children's factors."""
    return ONE - (network.gain + network.gain) / (left[d] * right[d] + ONE)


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
            a, b = divmod(ranks, beam)
            for split in range(first, last):
                left = chart.cell[unsigned(split - first), unsigned(first)]
                right = chart.cell[unsigned(last - split - 1), unsigned(split + 1)]
                if min(left, right) < 0:
                    continue
                if ranks and min(chart.back[left, a, 0], chart.back[right, b, 0]) < 0:
                    continue
                x, y = chart.projected[left * beam + a, 0], chart.projected[right * beam + b, 1]
                score = ZERO
                for d in range(len(weights)):
                    score += weights[d] * _parent(network, x, y, d)
                value = score + chart.total[left, a] + chart.total[right, b] + cost
                if value > chart.total[cell, worst] or chart.back[cell, worst, 0] < 0:
                    _offer(chart, cell, value, split, a, b)
        for rank in range(beam):
            out, back = chart.vectors[cell * beam + rank], chart.back[cell, rank]
            split = index(back[0])
            if split < 0:
                for d in range(len(out)):
                    out[d] = ZERO
                continue
            x = chart.projected[chart.cell[split - first, first] * beam + back[1], 0]
            y = chart.projected[chart.cell[last - split - 1, split + 1] * beam + back[2], 1]
            for d in range(len(out)):
                out[d] = _parent(network, x, y, d)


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
        _exponentiate(network, spans, chart, row - 1)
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
