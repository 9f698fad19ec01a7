"""Greedy parsing: merge the best pair, pool its edges, score the new pairs."""

from typing import Any

import numpy as np

from ..jit import helper, kernel
from ..records import (
    GEOMETRY_FEATURES,
    REGROWTH,
    VOID,
    WRONG,
    Graphs,
    Hierarchy,
    Links,
    Merges,
    Network,
    Pairs,
    Regions,
)
from . import edge_index
from .arithmetic import ONE, ZERO, add_product, add_scaled
from .pair_network import compose, geometry, is_wrong, scaled_log, score_both_ways


@helper
def _start(graphs: Graphs, regions: Regions, links: Links, tree: int) -> None:
    begin, end = graphs.edge_offsets[tree], graphs.edge_offsets[tree + 1]
    for leaf in range(graphs.leaf_offsets[tree], graphs.leaf_offsets[tree + 1]):
        regions.node[leaf] = regions.span[leaf, 0] = regions.span[leaf, 1] = leaf
        regions.count[leaf] = regions.assembling[leaf] != VOID
        regions.head[leaf], regions.degree[leaf], regions.perimeter[leaf] = -1, 0, 0
        regions.rescored_size[leaf] = regions.size[leaf]
        regions.log_size[leaf] = scaled_log(regions.size[leaf])
        _add_outer(graphs, regions, leaf)
    for edge in range(begin, end):
        links.bucket[edge] = links.pair[edge] = -1
        links.heap[2 * edge] = links.heap[2 * edge + 1] = edge_index.NO_KEY
    for edge in range(begin, end):
        edge_index.insert(links, edge, begin, end)
        for half in range(2 * edge, 2 * edge + 2):
            _attach(regions, links, half)
            regions.perimeter[links.end[half]] += links.boundary[edge]
    graphs.pair_counts[tree] = 0


@helper
def _attach(regions: Regions, links: Links, half: int) -> None:
    slot = links.end[half]
    links.next[half], regions.head[slot] = regions.head[slot], half
    regions.degree[slot] += 1


@helper
def _add_outer(graphs: Graphs, regions: Regions, slot: int) -> None:
    if graphs.ordered:
        for side in range(2):
            outer = graphs.outer[regions.span[slot, side], side]
            add_scaled(regions.projected[slot, side], outer, ONE)


@helper
def _drop(regions: Regions, links: Links, edge: int, begin: int, end: int) -> None:
    """Takes an edge out of the heap. The lists forget it when they are next walked."""
    edge_index.rank(links, edge, edge_index.NO_KEY, begin, end)
    for half in range(2 * edge, 2 * edge + 2):
        regions.degree[links.end[half]] -= 1
        links.end[half] = -1


@helper
def _record(state: Any, edge: int, pair: int) -> None:
    network, _, regions, links, pairs = state
    half = links.left_half[edge]
    a, b = links.end[half], links.end[half ^ 1]
    compose(network, regions, links, half, pairs.hidden[pair])
    shape = geometry(regions, links, half)
    for feature in range(GEOMETRY_FEATURES):
        pairs.geometry[pair, feature] = shape[feature]
    pairs.children[pair, 0], pairs.children[pair, 1] = regions.node[a], regions.node[b]
    pairs.span[pair, 0], pairs.span[pair, 1] = regions.span[a, 0], regions.span[b, 1]
    pairs.left_share[pair] = regions.size[a] / (regions.size[a] + regions.size[b])
    pairs.boundary[pair] = links.boundary[edge]
    pairs.node[pair] = pairs.successor[pair] = -1
    if links.pair[edge] >= 0:
        pairs.successor[links.pair[edge]] = pair
    links.pair[edge] = pair


@kernel
def _score(state: Any, tree: int, edge: int) -> None:
    network, graphs, regions, links, pairs = state
    a, b = links.end[2 * edge], links.end[2 * edge + 1]
    forward, backward = score_both_ways(network, regions, links, edge)
    flipped = not graphs.ordered and backward > forward
    score = backward if flipped else forward
    links.score[edge], links.left_half[edge] = score, 2 * edge + flipped
    links.scored_after[edge] = max(regions.node[a], regions.node[b])
    if is_wrong(regions.assembling[a], regions.assembling[b]):
        score += graphs.wrong
    begin, end = graphs.edge_offsets[tree], graphs.edge_offsets[tree + 1]
    edge_index.rank(links, edge, edge_index.key_of(score, edge), begin, end)
    if graphs.recording:
        _record(state, edge, pairs.offsets[tree] + graphs.pair_counts[tree])
    graphs.pair_counts[tree] += 1


@helper
def _is_stale(regions: Regions, links: Links, edge: int) -> bool:
    newest = max(regions.node[links.end[2 * edge]], regions.node[links.end[2 * edge + 1]])
    stale: bool = links.scored_after[edge] < newest
    return stale


@helper
def _join(
    regions: Regions, merges: Merges, a: int, b: int, merge: int, node: int, carry: Any
) -> None:
    """Writes the merge, and mixes the children's mean into the vector that is there."""
    left, right = regions.node[a], regions.node[b]
    merges.children[merge, 0], merges.children[merge, 1] = left, right
    share = regions.size[a] / (regions.size[a] + regions.size[b])
    out, u, v = merges.vectors[node], merges.vectors[left], merges.vectors[right]
    for d in range(len(out)):
        out[d] += carry * (share * u[d] + (ONE - share) * v[d] - out[d])


@helper
def _assembling(reference: Hierarchy, regions: Regions, a: int, b: int) -> Any:
    first, second = regions.assembling[a], regions.assembling[b]
    if first == VOID or second == VOID:
        return max(first, second)
    if is_wrong(first, second):
        return WRONG
    finished = regions.count[a] + regions.count[b] == reference.count[first]
    return reference.parent[first] if finished else first


@helper
def _inherit_edges(state: Any, tree: int, kept: int, gone: int) -> None:
    """Moves the edges of `gone` to `kept`, pooling those that both have to one neighbor."""
    _, graphs, regions, links, pairs = state
    begin, end = graphs.edge_offsets[tree], graphs.edge_offsets[tree + 1]
    following = regions.head[gone]
    while following >= 0:
        half, following = following, links.next[following]
        edge = half >> 1
        if links.end[half] < 0:
            continue
        edge_index.remove(links, edge, begin, end)
        heir = edge_index.find(links, kept, links.end[half ^ 1], begin, end)
        if heir < 0:
            heir, links.end[half] = edge, kept
            _attach(regions, links, half)
            edge_index.insert(links, edge, begin, end)
        else:
            links.boundary[heir] += links.boundary[edge]
            share = links.boundary[edge] / links.boundary[heir]
            pooled, other = links.context[heir], links.context[edge]
            for d in range(len(pooled)):
                pooled[d] += share * (other[d] - pooled[d])
            _drop(regions, links, edge, begin, end)
        _score(state, tree, heir)
        if graphs.recording and heir != edge:
            pairs.successor[links.pair[edge]] = links.pair[heir]


@helper
def _rescore(state: Any, tree: int, slot: int) -> None:
    _, _, regions, links, _ = state
    table, place = regions.head, np.int64(slot)
    while table[place] >= 0:
        half = np.int64(table[place])
        if links.end[half] < 0:
            table[place] = links.next[half]
            continue
        if _is_stale(regions, links, half >> 1):
            _score(state, tree, half >> 1)
        table, place = links.next, half
    regions.rescored_size[slot] = regions.size[slot]


@helper
def _merge(
    state: Any, reference: Hierarchy, merges: Merges, tree: int, edge: int, merge: int
) -> None:
    network, graphs, regions, links, pairs = state
    begin, end = graphs.edge_offsets[tree], graphs.edge_offsets[tree + 1]
    node, half = len(regions.node) + merge, links.left_half[edge]
    a, b = links.end[half], links.end[half ^ 1]
    compose(network, regions, links, half, merges.vectors[node])
    _join(regions, merges, a, b, merge, node, network.carry)
    merges.scores[merge] = links.score[edge]
    merges.wrong[merge] = is_wrong(regions.assembling[a], regions.assembling[b])
    if graphs.recording:
        pairs.node[links.pair[edge]] = node

    kept, gone = (a, b) if regions.degree[a] >= regions.degree[b] else (b, a)
    assembling = _assembling(reference, regions, a, b)
    regrouped = assembling != regions.assembling[kept] and graphs.wrong != 0
    regions.node[kept], regions.node[gone], regions.assembling[kept] = node, -1, assembling
    regions.span[kept, 0], regions.span[kept, 1] = regions.span[a, 0], regions.span[b, 1]
    regions.count[kept] += regions.count[gone]
    regions.size[kept] += regions.size[gone]
    regions.log_size[kept] = scaled_log(regions.size[kept])
    regions.perimeter[kept] += regions.perimeter[gone] - np.float32(2) * links.boundary[edge]
    for side in range(2):
        out = regions.projected[kept, side]
        for d in range(len(out)):
            out[d] = ZERO
        add_product(out, merges.vectors[node], network.compose, side * network.width)
    _add_outer(graphs, regions, kept)

    edge_index.remove(links, edge, begin, end)
    _drop(regions, links, edge, begin, end)
    _inherit_edges(state, tree, kept, gone)
    regrown = regions.size[kept] >= np.float32(REGROWTH) * regions.rescored_size[kept]
    if regions.degree[kept] <= graphs.exact_degree or regrown or regrouped:
        _rescore(state, tree, kept)


@helper
def _join_components(regions: Regions, merges: Merges, begin: int, end: int, merge: int) -> None:
    root = -1
    for slot in range(begin, end):
        if regions.node[slot] < 0:
            continue
        if root >= 0:
            node = len(regions.node) + merge
            merges.vectors[node, :] = 0
            _join(regions, merges, root, slot, merge, node, ONE)
            merges.scores[merge], merges.wrong[merge] = -np.inf, 0
            regions.node[slot] = node
            regions.size[slot] += regions.size[root]
            merge += 1
        root = slot


@kernel
def greedy(
    network: Network,
    graphs: Graphs,
    reference: Hierarchy,
    regions: Regions,
    links: Links,
    merges: Merges,
    pairs: Pairs,
) -> None:
    """Parses every graph.

    The caller fills the first three fields of `regions` and of `links`, and the leaves' vectors.
    Recording needs `pairs.offsets`, from the counts of a run that did not record.
    """
    state = network, graphs, regions, links, pairs
    for tree in range(len(graphs.pair_counts)):
        begin, end = graphs.edge_offsets[tree], graphs.edge_offsets[tree + 1]
        first_leaf, end_leaf = graphs.leaf_offsets[tree], graphs.leaf_offsets[tree + 1]
        _start(graphs, regions, links, tree)
        for edge in range(begin, end):
            _score(state, tree, np.int64(edge))  # type: ignore[arg-type]
        for merge in range(first_leaf - tree, end_leaf - tree - 1):
            edge = edge_index.best(links, begin, end)
            if edge < 0:
                _join_components(regions, merges, first_leaf, end_leaf, merge)
                break
            if _is_stale(regions, links, edge):
                _score(state, tree, edge)
            _merge(state, reference, merges, tree, edge, merge)
