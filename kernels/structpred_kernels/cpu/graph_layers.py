"""The layers over a graph in prediction, a block of rows at a time, so that nothing but their
results leaves the cache. Each call takes a run of rows, so that threads can share a large graph.
"""

import numpy as np

from ..jit import allocating_kernel, index, subroutine
from ..records import LINEAR, RELU, Adjacency, Floats, Ints
from .arithmetic import ONE, ZERO
from .layers import compare
from .products import BLOCK, in_strips, multiply
from .simd import LANES, load, store, zeros


@subroutine
def _gather(x: Floats, adjacency: Adjacency, boundaries: Floats, first: int, out: Floats) -> None:
    """Each leaf's row beside its neighbors' mean."""
    width = x.shape[1]
    for i in range(len(out)):
        leaf, own, around = first + i, out[i, :width], out[i, width:]
        for d in range(0, width, 4 * LANES):
            a = b = c = e = zeros()
            perimeter = ZERO
            for place in range(index(adjacency.starts[leaf]), adjacency.starts[leaf + 1]):
                row = x[np.uint32(adjacency.neighbor[place])]
                boundary = boundaries[np.uint32(adjacency.edge[place])]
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
