"""The working state of a search over one graph, whose leaves and edges are numbered from 0.

A parent takes over the slot of one child. Edge `e` has the half-edges `2e` and `2e + 1`. Rows of
vectors are filled up with zeros to whole strips.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import allocating_helper, index
from ...records import GEOMETRY_FEATURES, Floats, Ints, Longs, Network
from ..products import STRIP, in_strips


class PaddedNetwork(NamedTuple):
    left: Floats  # Wl, in strips
    right: Floats
    score: Floats
    geometry: Floats
    gain: np.float32
    carry: np.float32
    width: int


class Regions(NamedTuple):
    as_left: Floats  # all that a region adds to a pair of which it is the left child
    as_right: Floats
    size: Floats
    log_size: Floats
    perimeter: Floats
    rescored_size: Floats
    node: Ints  # numbered through the batch; -1 once the slot is given up
    assembling: Ints
    count: Ints
    first: Ints  # its lowest leaf, numbered through the batch
    last: Ints
    head: Ints  # the first half-edge of its list
    degree: Ints
    waiting: Ints  # 1 where its best pair cannot be merged in this search


class Links(NamedTuple):
    context: Floats
    boundary: Floats
    log_boundary: Floats
    score: Floats
    left_half: Ints  # the half-edge at the left child, in the better order
    scored_after: Ints  # the newest node when the edge was last scored
    pair: Ints  # the edge's latest record
    queue: Ints  # the edges to score
    donor: Ints  # for each of those, the edge whose context it has just taken in, or -1
    end: Ints  # [2 edges]: the slot at each half-edge, -1 once the edge is gone
    next: Ints  # [2 edges]
    table: Ints  # a hash table from two slots to their edge, and last how many places are used
    heap: Longs  # [2 edges]: a tournament tree of scores packed with their edges


@allocating_helper
def padded(network: Network) -> PaddedNetwork:
    width = network.width
    rows = np.zeros((1 + GEOMETRY_FEATURES, (width + STRIP - 1) // STRIP * STRIP), np.float32)
    for d in range(width):
        rows[0, d] = network.score[d]
        for feature in range(GEOMETRY_FEATURES):
            rows[1 + feature, d] = network.geometry[feature, d]
    left = in_strips(network.compose, index(0), width)
    right = in_strips(network.compose, width, 2 * width)
    return PaddedNetwork(left, right, rows[0], rows[1:], network.gain, network.carry, width)


@allocating_helper
def empty_regions(leaves: int, width: int) -> Regions:
    left, right = np.empty((leaves, width), np.float32), np.empty((leaves, width), np.float32)
    f, i = np.empty((4, leaves), np.float32), np.empty((8, leaves), np.int32)
    return Regions(
        left, right, f[0], f[1], f[2], f[3], i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7]
    )


@allocating_helper
def empty_links(edges: int, width: int) -> Links:
    places: Any = 4
    while places < 4 * edges:
        places *= 2
    context, heap = np.empty((edges, width), np.float32), np.empty(2 * edges, np.int64)
    f, i = np.empty((3, edges), np.float32), np.empty((5, edges), np.int32)
    h, table = np.empty((2, 2 * edges), np.int32), np.empty(places + 1, np.int32)
    return Links(context, f[0], f[1], f[2], i[0], i[1], i[2], i[3], i[4], h[0], h[1], table, heap)
