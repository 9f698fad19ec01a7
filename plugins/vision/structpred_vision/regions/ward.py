"""Superpixels by Ward's criterion: watershed basins, merged where that adds least color error."""

import numpy as np
from numpy.typing import NDArray

from .graph import Floats, RegionGraph, means
from .loops import Array, compiled
from .smoothing import blur, squared_gradient
from .watershed import numbered_roots, watershed

_SHARE = 0.3  # of the regions that may merge in one round
_WAITING, _MERGED = -1, -2  # in the place of a cost, for the rest of a round
_FLOOR = 150.0  # a color distance that even alike regions have, so that their sizes stay even


def ward_superpixels(colors: Floats, count: int) -> NDArray[np.int32]:
    """Cut a picture into `count` connected superpixels, or fewer if it is plain.

    Args:
        colors: [channels, rows, columns], on a scale of 0 to 255.
        count: How many superpixels to make.
    """
    steepness = squared_gradient(blur(colors, (0, 0.6, 0.6)), (np.inf, 1, 1)).sum(axis=0)
    graph = RegionGraph(watershed(steepness))
    mean_colors = means(graph.segments, colors.transpose(1, 2, 0))
    edges, sizes = graph.edges.astype(np.int32), graph.sizes.astype(np.float32)
    parents, alive = np.arange(len(graph)), np.arange(len(graph))
    costs, partners = np.empty_like(sizes), np.empty_like(parents)
    while len(alive) > count:  # in a round, the regions with the cheapest merges make one each
        costs.fill(1e30)
        edges = edges[: _find_partners(edges, parents, mean_colors, sizes, costs, partners)]
        sample = np.sort(costs.take(alive[:: 1 + len(alive) // 100]))
        costs[costs > sample[int(_SHARE * len(sample))]] = _WAITING
        _merge(alive, partners, costs, len(alive) - count, parents, mean_colors, sizes)
        alive = alive[parents.take(alive) == alive]
    merged: NDArray[np.int32] = numbered_roots(parents).take(graph.segments)
    return merged


@compiled
def _find_partners(
    edges: Array, parents: Array, colors: Array, sizes: Array, costs: Array, partners: Array
) -> int:
    """Finds each region's cheapest merge. Moves the edges left to the front, and counts them."""
    kept = 0
    for edge in range(len(edges)):
        a, b = parents[edges[edge, 0]], parents[edges[edge, 1]]
        if a == b:
            continue
        edges[kept, 0], edges[kept, 1] = a, b
        kept += 1
        distance = np.float32(_FLOOR)
        for k in range(colors.shape[1]):
            distance += (colors[a, k] - colors[b, k]) * (colors[a, k] - colors[b, k])
        cost = distance * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
        if cost < costs[a]:
            costs[a], partners[a] = cost, b
        if cost < costs[b]:
            costs[b], partners[b] = cost, a
    return kept


@compiled
def _merge(
    alive: Array,
    partners: Array,
    costs: Array,
    wanted: int,
    parents: Array,
    colors: Array,
    sizes: Array,
) -> None:
    for a in alive:
        b = partners[a]
        if costs[a] >= 0 and costs[b] != _MERGED and wanted > 0:
            sizes[a] += sizes[b]
            for k in range(colors.shape[1]):
                colors[a, k] += (colors[b, k] - colors[a, k]) * sizes[b] / sizes[a]
            parents[b], costs[a], costs[b] = a, _MERGED, _MERGED
            wanted -= 1
