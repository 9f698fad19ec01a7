"""Cutting a large graph into compact parts, and contracting it after their merges."""

import numpy as np

from ...jit import allocating_kernel, helper, index, kernel, unsigned
from ...records import Adjacency, Floats, Ints
from ..arithmetic import add_scaled
from ..gathering import AHEAD, prefetch, prefetch_row


@helper
def _look_ahead(adjacency: Adjacency, leaves: Ints, at: int, stop: int) -> None:
    """Prefetches what a walk over `leaves[:stop]` is about to read, a stage at a time."""
    starts, last = adjacency.starts, stop - 1
    prefetch(starts, leaves[min(at + AHEAD, last)])
    soon = starts[unsigned(leaves[min(at + AHEAD // 2, last)])]
    prefetch(adjacency.neighbor, soon)
    prefetch(adjacency.edge, soon)


@allocating_kernel
def grow_parts(adjacency: Adjacency, size: int) -> tuple[Ints, Ints, int]:
    """Orders the leaves so that each run of `size` is a ball grown by breadth-first search.

    Returns:
        The leaves in that order, each leaf's place in it, and how many edges join two runs.
    """
    leaves = len(adjacency.starts) - 1
    order, place = np.empty(leaves, np.int32), np.empty(leaves, np.int32)
    # A new ball starts at the leaf that has longest been at the rim of the others.
    rim, rim_begin, rim_end, unseen = np.empty(leaves, np.int32), 0, 0, 0
    untouched, at_rim, placed, crossing = -1, -2, 0, 0
    for leaf in range(leaves):
        place[leaf] = untouched
    for visit in range(leaves):
        first = visit // size * size
        if visit == placed:
            while rim_begin < rim_end and place[rim[rim_begin]] >= 0:
                rim_begin += 1
            while place[unseen] >= 0:
                unseen += 1
            seed = rim[rim_begin] if rim_begin < rim_end else unseen
            order[placed], place[seed] = seed, placed
            placed += 1
        _look_ahead(adjacency, order, visit, placed)
        leaf = unsigned(order[visit])
        for i in range(index(adjacency.starts[leaf]), adjacency.starts[leaf + 1]):
            other = unsigned(adjacency.neighbor[i])
            if place[other] >= 0:
                crossing += place[other] < first
            elif placed < first + size:
                order[placed], place[other] = other, placed
                placed += 1
            elif place[other] == untouched:
                rim[rim_end], place[other] = other, at_rim
                rim_end += 1
    return order, place, crossing


@allocating_kernel
def edges_of_part(adjacency: Adjacency, members: Ints, place: Ints) -> tuple[Ints, Ints]:
    """The edges with an end in a run of `grow_parts`.

    Returns:
        Their ends [any, 2], and their numbers. An end is numbered within the run; or, if it lies
        outside, as `~leaf`, and is then the second.
    """
    first, most = index(place[members[0]]), 0
    for leaf in members:
        most += adjacency.starts[leaf + 1] - adjacency.starts[leaf]
    ends, numbers, count = np.empty((most, 2), np.int32), np.empty(most, np.int32), 0
    for own in range(len(members)):
        _look_ahead(adjacency, members, own, len(members))
        leaf = unsigned(members[own])
        for i in range(index(adjacency.starts[leaf]), adjacency.starts[leaf + 1]):
            other = adjacency.neighbor[i]
            local = place[unsigned(other)] - first
            is_outside = (local < 0) | (local >= len(members))
            ends[count, 0], ends[count, 1] = own, ~other if is_outside else local
            numbers[count] = adjacency.edge[i]
            count += is_outside | (local > own)
    return ends[:count], numbers[:count]


@allocating_kernel
def perimeters(edges: Ints, boundaries: Floats, leaves: int) -> Floats:
    """The sum of each leaf's boundaries."""
    sums = np.zeros(leaves, np.float32)
    for edge in range(len(edges)):
        sums[unsigned(edges[edge, 0])] += boundaries[edge]
        sums[unsigned(edges[edge, 1])] += boundaries[edge]
    return sums


@allocating_kernel
def roots(children: Ints, leaves: int, first_merge: int) -> tuple[Ints, Ints]:
    """The trees that some merges, numbered from `first_merge`, make of so many leaves.

    Returns:
        Each leaf's tree, and each tree's root.
    """
    nodes = first_merge + len(children)
    top, tree = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    for node in range(len(top)):
        top[node], tree[node] = node, -1
    for merge in range(len(children) - 1, -1, -1):
        top[children[merge, 0]] = top[children[merge, 1]] = top[first_merge + merge]
    found, count = np.empty(leaves - len(children), np.int32), 0
    for leaf in range(leaves):
        root = top[leaf]
        if tree[root] < 0:
            tree[root], found[count] = count, root
            count += 1
        top[leaf] = tree[root]
    return top[:leaves], found


@allocating_kernel
def contract(
    edges: Ints, boundaries: Floats, region: Ints, regions: int
) -> tuple[Ints, Floats, tuple[Ints, Ints, Floats, Ints]]:
    """The graph of the regions that the leaves are in.

    Returns:
        Its edges and their boundaries; then what `pool` takes: the old edges that are left, the
        new edge of each, its share of that, and where those of each region begin.
    """
    head, following = np.empty(regions, np.int32), np.empty(len(edges), np.int32)
    sources, highs = np.empty(len(edges), np.int32), np.empty(len(edges), np.int32)
    latest, left = np.empty(regions, np.int32), 0
    for i in range(regions):
        head[i] = latest[i] = -1
    for edge in range(len(edges)):
        sources[left] = edge
        left += region[unsigned(edges[edge, 0])] != region[unsigned(edges[edge, 1])]
    weights = np.empty(left, np.float32)
    for i in range(left):
        weights[i] = boundaries[sources[i]]
        u, v = region[edges[sources[i], 0]], region[edges[sources[i], 1]]
        following[i], head[min(u, v)], highs[i] = head[min(u, v)], i, max(u, v)
    joined, lengths = np.empty((left, 2), np.int32), np.zeros(left, np.float32)
    kept, targets, count, done = np.empty(left, np.int32), np.empty(left, np.int32), 0, 0
    starts, shares = np.empty(regions + 1, np.int32), np.empty(left, np.float32)
    for low in range(regions):
        i, first, starts[low] = head[low], count, done
        while i >= 0:
            high = highs[i]
            if latest[high] < first:
                joined[count, 0], joined[count, 1], latest[high] = low, high, count
                count += 1
            lengths[latest[high]] += weights[i]
            kept[done], targets[done], shares[done] = sources[i], latest[high], weights[i]
            i, done = following[i], done + 1
    starts[regions] = left
    for i in range(left):
        shares[i] /= lengths[targets[i]]
    return joined[:count], lengths[:count], (kept, targets, shares, starts)


@kernel
def pool(
    context: Floats, plan: tuple[Ints, Ints, Floats, Ints], first: int, stop: int, out: Floats
) -> None:
    """Adds up the context of the new edges whose lower end is from `first` to `stop`."""
    sources, targets, shares, starts = plan
    for i in range(starts[first], starts[min(stop, len(starts) - 1)]):
        prefetch_row(context[sources[min(i + AHEAD, len(sources) - 1)]])
        add_scaled(out[targets[i]], context[sources[i]], shares[i])
