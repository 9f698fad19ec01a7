"""The layers over a graph in prediction, a block of rows at a time, so that nothing but their
results leaves the cache. Each call takes a run of rows, so that threads can share a large graph.
"""

import numpy as np

from .. import host
from ..jit import allocating_helper, allocating_kernel, helper, index, subroutine, unsigned
from ..records import LINEAR, RELU, Adjacency, Floats, Ints, Longs
from .arithmetic import ONE, ZERO, add_scaled
from .gathering import AHEAD, prefetch_row
from .layers import compare
from .products import BLOCK, in_strips, multiply, product
from .simd import LANES, load, store, zeros

_CACHED = 1 << 19  # the floats that need no prefetching


@allocating_kernel
def graph_means(x: Floats, sizes: Floats, leaf_offsets: Ints) -> Floats:
    """Each graph's mean row, by size."""
    means = np.zeros((len(leaf_offsets) - 1, x.shape[1]), np.float32)
    _add_means(x, sizes, leaf_offsets, means)
    return means


@subroutine
def _add_means(x: Floats, sizes: Floats, leaf_offsets: Ints, means: Floats) -> None:
    for tree in range(len(means)):
        first, stop = index(leaf_offsets[tree]), index(leaf_offsets[tree + 1])
        scale = np.float32(1 / _sum(sizes[first:stop]))
        for leaf in range(first, stop):
            add_scaled(means[tree], x[leaf], scale * sizes[leaf])


@helper
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@subroutine
def _gather(x: Floats, adjacency: Adjacency, boundaries: Floats, first: int, out: Floats) -> None:
    """Each leaf's row beside its neighbors' mean."""
    width, last = x.shape[1], len(adjacency.neighbor) - 1
    for i in range(len(out)):
        leaf, own, around = first + i, out[i, :width], out[i, width:]
        for d in range(0, width, 4 * LANES):
            a = b = c = e = zeros()
            perimeter = ZERO
            for place in range(index(adjacency.starts[leaf]), adjacency.starts[leaf + 1]):
                if x.size > _CACHED and d == 0:
                    prefetch_row(x[unsigned(adjacency.neighbor[min(place + 2 * AHEAD, last)])])
                row = x[unsigned(adjacency.neighbor[place])]
                boundary = boundaries[unsigned(adjacency.edge[place])]
                a, b = a + boundary * load(row, d), b + boundary * load(row, d + LANES)
                c = c + boundary * load(row, d + 2 * LANES)
                e = e + boundary * load(row, d + 3 * LANES)
                perimeter += boundary
            scale = ONE / perimeter if perimeter > 0 else ZERO
            store(around, d, scale * a)
            store(around, d + LANES, scale * b)
            store(around, d + 2 * LANES, scale * c)
            store(around, d + 3 * LANES, scale * e)
        for d in range(0, width, LANES):
            store(own, d, load(x[leaf], d))


@subroutine
def _add_residual(x: Floats, whole: Floats, trees: Ints, out: Floats) -> None:
    for i in range(len(out)):
        row, own, shared = out[i], x[i], whole[trees[i]]
        for d in range(0, len(row), LANES):
            store(row, d, load(own, d) + max(load(row, d) + load(shared, d), ZERO))


@allocating_kernel
def mix_neighbors(
    x: Floats,
    adjacency: Adjacency,
    boundaries: Floats,
    weight: Floats,
    bias: Floats,
    whole: Floats,
    trees: Ints,
    first: int,
    out: Floats,
) -> None:
    """out = x + relu([x, neighbors' mean] @ weight + bias + whole[trees]), from leaf `first`."""
    strips = in_strips(weight, index(0), weight.shape[1])
    gathered = np.empty((BLOCK, len(weight)), np.float32)
    for start in range(0, len(out), BLOCK):
        rows, leaf = out[start : start + BLOCK], first + start
        _gather(x, adjacency, boundaries, leaf, gathered[: len(rows)])
        multiply(gathered[: len(rows)], strips, bias, index(LINEAR), rows)
        _add_residual(x[leaf:], whole, trees[leaf:], rows)


@subroutine
def _compare(x: Floats, edges: Ints, features: Floats, out: Floats) -> None:
    for i in range(len(out)):
        if x.size > _CACHED:
            for end in edges[min(i + AHEAD, len(edges) - 1)]:
                prefetch_row(x[unsigned(end)])
        compare(x[edges[i, 0]], x[edges[i, 1]], features[i], out[i])


@allocating_kernel
def edge_context(
    x: Floats,
    edges: Ints,
    features: Floats,
    hidden_weight: Floats,
    hidden_bias: Floats,
    weight: Floats,
    bias: Floats,
    out: Floats,
) -> None:
    """`compare_ends`, then a layer with relu, then a linear one."""
    hidden_strips = in_strips(hidden_weight, index(0), len(hidden_bias))
    strips = in_strips(weight, index(0), len(bias))
    compared = np.empty((BLOCK, len(hidden_weight)), np.float32)
    hidden = np.empty((BLOCK, len(hidden_bias)), np.float32)
    for start in range(0, len(out), BLOCK):
        count = min(BLOCK, len(out) - start)
        _compare(x, edges[start:], features[start:], compared[:count])
        multiply(compared[:count], hidden_strips, hidden_bias, index(RELU), hidden[:count])
        multiply(hidden[:count], strips, bias, index(LINEAR), out[start : start + count])


@allocating_helper
def _dense_arrays(flat: Floats, place: Longs) -> tuple[Floats, Floats]:
    start, bias_start, inputs, outputs = place[0], place[1], place[2], place[3]
    weight = flat[start : start + inputs * outputs].reshape(inputs, outputs)
    return weight, flat[bias_start : bias_start + outputs]


@allocating_helper
def _dense(x: Floats, flat: Floats, place: Longs) -> Floats:
    (weight, bias), out = _dense_arrays(flat, place), np.empty((len(x), place[3]), np.float32)
    product(x, weight, bias, place[4], out)
    return out


@allocating_kernel
def encode_graphs(
    flat: Floats,
    places: Longs,
    x: Floats,
    leaf_offsets: Ints,
    trees: Ints,
    sizes: Floats,
    edges: Ints,
    edge_features: Floats,
    boundaries: Floats,
) -> tuple[Floats, Floats, Floats]:
    """All of the layers in one call, which for a small graph saves more than they take.

    `places` has a row for each dense layer: where its weight and its bias start in `flat`, its
    inputs, its outputs and its activation. The rows are the entry, each mixing layer's own and
    that for the whole graph, the leaves', and the edges' three.

    Returns:
        The leaves' vectors, the edges' context, and the leaves' wide vectors.
    """
    starts, neighbor, edge = host.adjacency(edges, len(x))
    x = _dense(x, flat, places[0])
    for row in range(1, len(places) - 4, 2):
        whole = _dense(graph_means(x, sizes, leaf_offsets), flat, places[row + 1])
        (weight, bias), out = _dense_arrays(flat, places[row]), np.empty(x.shape, np.float32)
        around = Adjacency(starts, neighbor, edge)
        mix_neighbors(x, around, boundaries, weight, bias, whole, trees, index(0), out)
        x = out
    ends, context = _dense(x, flat, places[-3]), np.empty((len(edges), places[-1, 3]), np.float32)
    hidden, last = _dense_arrays(flat, places[-2]), _dense_arrays(flat, places[-1])
    edge_context(ends, edges, edge_features, hidden[0], hidden[1], last[0], last[1], context)
    return _dense(x, flat, places[-4]), context, x
