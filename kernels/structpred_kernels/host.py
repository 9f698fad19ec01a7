"""Loops over one tree or graph, which run on the CPU whatever the device.

A tree numbers its leaves first, and a parent above its children.
"""

from typing import Any

import numpy as np

from .jit import allocating_kernel, helper, kernel, unsigned
from .records import Floats, Ints, Longs


@helper
def _top(above: Ints, node: int) -> int:
    while above[node] != node:
        above[node] = above[above[node]]
        node = above[node]
    return node


@allocating_kernel
def connect(parents: Ints, leaves: int, edges: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """Splits every node of a hierarchy into the parts that its own edges connect.

    `owners` is each edge's lowest node, in rising order. Returns the new hierarchy's parents,
    and the old node behind each new one. Unary nodes vanish, and one root holds all.
    """
    above = np.arange(2 * leaves - 1)
    parent = np.full(2 * leaves - 1, -1, np.int32)
    origin = np.arange(2 * leaves - 1).astype(np.int32)
    nodes, previous = leaves, -1
    # Kruskal's algorithm on the edges, then on links between all leaves that are not void.
    for i in range(len(edges) + leaves):
        if i < len(edges):
            u, v, owner = edges[i, 0], edges[i, 1], owners[i]
        elif parents[i - len(edges)] >= 0:
            v, owner = i - len(edges), len(parents) - 1
            u, previous = v if previous < 0 else previous, v
        else:
            continue
        a, b = _top(above, u), _top(above, v)
        if a != b:
            above[a] = above[b] = parent[a] = parent[b] = nodes
            origin[nodes] = owner
            nodes += 1
    # Neighboring binary nodes of one origin become one n-ary node.
    number, kept = np.empty(nodes, np.int32), 0
    for node in range(nodes):
        inner = parent[node] >= 0 and origin[parent[node]] == origin[node]
        number[node] = -1 if inner else kept
        kept += not inner
    new_parents, origins = np.empty(kept, np.int32), np.empty(kept, np.int32)
    for node in range(nodes - 1, -1, -1):
        new_parent = number[parent[node]] if parent[node] >= 0 else -1
        if number[node] < 0:
            number[node] = new_parent
        else:
            new_parents[number[node]], origins[number[node]] = new_parent, origin[node]
    return new_parents, origins


@allocating_kernel
def is_simple(edges: Ints, leaves: int) -> bool:
    """Whether a graph is free of self-loops and repeated edges."""
    head, following = np.empty(leaves, np.int32), np.empty(len(edges), np.int32)
    seen_from = np.empty(leaves, np.int32)
    for leaf in range(leaves):
        head[leaf] = seen_from[leaf] = -1
    for edge in range(len(edges)):
        low = min(edges[edge, 0], edges[edge, 1])
        following[edge], head[low] = head[low], edge
    for low in range(leaves):
        edge = head[low]
        while edge >= 0:
            high = max(edges[edge, 0], edges[edge, 1])
            if high == low or seen_from[high] == low:
                return False
            seen_from[high], edge = low, following[edge]
    return True


@kernel
def sum_up(parents: Ints, values: Floats) -> None:
    """Adds each node's value to those of all nodes above it."""
    for node in range(len(parents)):
        if parents[node] >= 0:
            values[parents[node]] += values[node]


@kernel
def min_up(parents: Ints, values: Floats) -> None:
    """Replaces each value with the least in its subtree."""
    for node in range(len(parents)):
        if parents[node] >= 0:
            values[parents[node]] = min(values[parents[node]], values[node])


@kernel
def sum_down(parents: Ints, values: Floats) -> None:
    """Adds each node's value to those of all nodes below it."""
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] >= 0:
            values[node] += values[parents[node]]


@allocating_kernel
def cut(children: Ints, kept: Any) -> tuple[Longs, Longs]:
    """The largest subtrees whose merges are all `kept` [merges], an array that it overwrites.

    Returns:
        For each leaf, its subtree's root, and that subtree's number in order of first appearance.
    """
    leaves = len(children) + 1
    top, number = np.empty(2 * leaves - 1, np.int64), np.empty(2 * leaves - 1, np.int32)
    for node in range(len(top)):
        top[node], number[node] = node, -1
    for merge in range(len(children)):
        for child in (children[merge, 0], children[merge, 1]):
            if not 0 <= child < leaves + merge:
                raise ValueError("a tree's children must come before their parents")
            kept[merge] &= child < leaves or kept[child - leaves]
    for merge in range(len(children) - 1, -1, -1):
        if kept[merge]:
            top[children[merge, 0]] = top[children[merge, 1]] = top[leaves + merge]
    groups, count = np.empty(leaves, np.int64), 0
    for leaf in range(leaves):
        if number[top[leaf]] < 0:
            number[top[leaf]], count = count, count + 1
        groups[leaf] = number[top[leaf]]
    return top[:leaves], groups


@allocating_kernel
def adjacency(edges: Ints, leaves: int) -> tuple[Ints, Ints, Ints]:
    """The fields of an `Adjacency`. Each leaf's edges keep their order."""
    starts = np.zeros(leaves + 2, np.int32)
    neighbor, edge = np.empty(2 * len(edges), np.int32), np.empty(2 * len(edges), np.int32)
    for i in range(len(edges)):
        starts[unsigned(edges[i, 0] + 2)] += 1
        starts[unsigned(edges[i, 1] + 2)] += 1
    for leaf in range(leaves):
        starts[leaf + 2] += starts[leaf + 1]
    for i in range(len(edges)):
        for own, other in ((edges[i, 0], edges[i, 1]), (edges[i, 1], edges[i, 0])):
            place = unsigned(starts[unsigned(own + 1)])
            neighbor[place], edge[place], starts[unsigned(own + 1)] = other, i, place + 1
    return starts[:-1], neighbor, edge


@kernel
def standardize(values: Floats, statistics: Floats, clip: float, out: Floats) -> None:
    """out = (values - statistics[0]) * statistics[1], kept within `clip` of 0."""
    mean, inverse, most = statistics[0], statistics[1], np.float32(clip)
    for i in range(len(values)):
        for d in range(len(mean)):
            out[i, d] = min(max(np.float32((values[i, d] - mean[d]) * inverse[d]), -most), most)


@allocating_kernel
def place_trees(
    leaf_offsets: Ints,
    children: Ints,
    scores: Floats,
    trees: Longs,
    calibrated: bool,
    forest: tuple[Longs, Ints, Floats, Longs],
) -> tuple[Longs, Longs, Longs]:
    """Copies a batch's merges to the places of `trees` in a forest.

    `forest` is its offsets, children, scores and numbers of components. If `calibrated`, the
    scores become probabilities.

    Returns:
        The forest's row for each of the batch's leaves, merges and nodes.
    """
    offsets, forest_children, forest_scores, components = forest
    leaves = leaf_offsets[-1]
    leaf_rows, merge_rows = np.empty(leaves, np.int64), np.empty(len(scores), np.int64)
    node_rows = np.empty(leaves + len(scores), np.int64)
    for i in range(len(trees)):
        first, count, tree = leaf_offsets[i], leaf_offsets[i + 1] - leaf_offsets[i], trees[i]
        first_merge, first_node, components[tree] = first - i, 2 * offsets[tree] - tree, 1
        for leaf in range(count):
            leaf_rows[first + leaf], node_rows[first + leaf] = (
                offsets[tree] + leaf,
                first_node + leaf,
            )
        for step in range(count - 1):
            merge, row = first_merge + step, offsets[tree] - tree + step
            merge_rows[merge], node_rows[leaves + merge] = row, first_node + count + step
            for side in range(2):
                child = children[merge, side]
                shift = first if child < leaves else leaves + first_merge - count
                forest_children[row, side] = child - shift
            score = scores[merge]
            components[tree] += score == -np.inf
            forest_scores[row] = 1 / (1 + np.exp(-score)) if calibrated else score
    return leaf_rows, merge_rows, node_rows
