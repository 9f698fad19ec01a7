"""Greedy parsing: merge the best pair, move its edges, and score the pairs that changed."""

from typing import Any

import numpy as np

from ..jit import helper, index, kernel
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
def _attach(regions: Regions, links: Links, half: int) -> None:
    slot = links.end[half]
    links.next[half], regions.head[slot] = regions.head[slot], half
    regions.degree[slot] += 1


@helper
def _drop(regions: Regions, links: Links, edge: int, begin: int, end: int) -> None:
    """Takes an edge out of the heap. The lists forget it when they are next walked."""
    edge_index.rank(links, edge, edge_index.NO_KEY, begin, end)
    for half in range(2 * edge, 2 * edge + 2):
        regions.degree[links.end[half]] -= 1
        links.end[half] = -1


@helper
def _newest(regions: Regions, links: Links, edge: int) -> Any:
    return max(regions.node[links.end[2 * edge]], regions.node[links.end[2 * edge + 1]])


@helper
def _enqueue(regions: Regions, links: Links, place: int, edge: int, donor: int) -> int:
    links.queue[place, 0], links.queue[place, 1] = edge, donor
    links.scored_after[edge] = _newest(regions, links, edge)
    return place + 1


@helper
def _add_outer(graphs: Graphs, regions: Regions, slot: int) -> None:
    if graphs.ordered:
        for side in range(2):
            outer = graphs.outer[regions.span[slot, side], side]
            add_scaled(regions.projected[slot, side], outer, ONE)


@helper
def _start(graphs: Graphs, regions: Regions, links: Links, tree: int, begin: int, end: int) -> None:
    for leaf in range(index(graphs.leaf_offsets[tree]), graphs.leaf_offsets[tree + 1]):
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
        _enqueue(regions, links, edge, edge, index(-1))
        for half in range(2 * edge, 2 * edge + 2):
            _attach(regions, links, half)
            regions.perimeter[links.end[half]] += links.boundary[edge]


@helper
def _record(
    network: Network, regions: Regions, links: Links, pairs: Pairs, place: int, pair: int
) -> None:
    edge, donor = links.queue[place, 0], links.queue[place, 1]
    half = index(links.left_half[edge])
    a, b = index(links.end[half]), index(links.end[half ^ 1])
    compose(network, regions, links, half, pairs.hidden[pair])
    shape = geometry(regions, links, half)
    for feature in range(GEOMETRY_FEATURES):
        pairs.geometry[pair, feature] = shape[feature]
    pairs.children[pair, 0], pairs.children[pair, 1] = regions.node[a], regions.node[b]
    pairs.span[pair, 0], pairs.span[pair, 1] = regions.span[a, 0], regions.span[b, 1]
    pairs.left_share[pair] = regions.size[a] / (regions.size[a] + regions.size[b])
    pairs.boundary[pair] = links.boundary[edge]
    pairs.node[pair] = pairs.successor[pair] = -1
    for source in (edge, donor):
        if source >= 0 and links.pair[source] >= 0:
            pairs.successor[links.pair[source]] = pair
    links.pair[edge] = pair


@helper
def _score(network: Network, graphs: Graphs, regions: Regions, links: Links, place: int) -> None:
    """Pools and scores a queued edge."""
    edge, donor = index(links.queue[place, 0]), links.queue[place, 1]
    if donor >= 0:
        share = links.boundary[donor] / links.boundary[edge]
        pooled, other = links.context[edge], links.context[donor]
        for d in range(len(pooled)):
            pooled[d] += share * (other[d] - pooled[d])
    forward, backward = score_both_ways(network, regions, links, edge)
    flipped = (backward > forward) & (graphs.ordered == 0)
    links.score[edge] = backward if flipped else forward
    links.left_half[edge] = 2 * edge + flipped


@helper
def _rank(graphs: Graphs, regions: Regions, links: Links, edge: int, begin: int, end: int) -> None:
    score, a, b = links.score[edge], index(links.end[2 * edge]), index(links.end[2 * edge + 1])
    if graphs.wrong != 0 and is_wrong(regions, a, b):
        score += graphs.wrong
    edge_index.rank(links, edge, edge_index.key_of(score, edge), begin, end)


@helper
def _join(regions: Regions, merges: Merges, a: int, b: int, merge: int, carry: Any) -> None:
    """Writes the merge, and mixes the children's mean into the vector that is there."""
    left, right = regions.node[a], regions.node[b]
    merges.children[merge, 0], merges.children[merge, 1] = left, right
    share = regions.size[a] / (regions.size[a] + regions.size[b])
    out = merges.vectors[len(regions.node) + merge]
    u, v = merges.vectors[left], merges.vectors[right]
    for d in range(len(out)):
        out[d] += carry * (share * u[d] + (ONE - share) * v[d] - out[d])


@helper
def _assembling(reference: Hierarchy, regions: Regions, a: int, b: int) -> Any:
    first, second = regions.assembling[a], regions.assembling[b]
    if first == VOID or second == VOID:
        return max(first, second)
    if is_wrong(regions, a, b):
        return WRONG
    finished = regions.count[a] + regions.count[b] == reference.count[first]
    return reference.parent[first] if finished else first


@helper
def _inherit(regions: Regions, links: Links, kept: int, gone: int, begin: int, end: int) -> int:
    """Moves the edges of `gone` to `kept` and queues them. Returns the queue's end."""
    following, place = index(regions.head[gone]), begin
    while following >= 0:
        half, following = following, links.next[following]
        edge, donor = half >> 1, index(-1)
        if links.end[half] < 0:
            continue
        edge_index.remove(links, edge, begin, end)
        twin = edge_index.find(links, kept, links.end[half ^ 1], begin, end)
        if twin < 0:
            links.end[half] = kept
            _attach(regions, links, half)
            edge_index.insert(links, edge, begin, end)
        else:
            links.boundary[twin] += links.boundary[edge]
            _drop(regions, links, edge, begin, end)
            edge, donor = twin, edge
        place = _enqueue(regions, links, place, edge, donor)
    return place


@helper
def _enqueue_stale(regions: Regions, links: Links, slot: int, place: int) -> int:
    table, link = regions.head, index(slot)
    while table[link] >= 0:
        half = index(table[link])
        if links.end[half] < 0:
            table[link] = links.next[half]
            continue
        if links.scored_after[half >> 1] < regions.node[slot]:
            place = _enqueue(regions, links, place, half >> 1, index(-1))
        table, link = links.next, half
    regions.rescored_size[slot] = regions.size[slot]
    return place


@helper
def _merge(
    network: Network,
    graphs: Graphs,
    reference: Hierarchy,
    regions: Regions,
    links: Links,
    merges: Merges,
    edge: int,
    merge: int,
    begin: int,
    end: int,
) -> int:
    """Merges across `edge`, and queues the pairs to score. Returns the queue's end."""
    node, half = len(regions.node) + merge, index(links.left_half[edge])
    a, b = index(links.end[half]), index(links.end[half ^ 1])
    compose(network, regions, links, half, merges.vectors[node])
    _join(regions, merges, a, b, merge, network.carry)
    merges.scores[merge], merges.wrong[merge] = links.score[edge], is_wrong(regions, a, b)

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
    place = _inherit(regions, links, kept, gone, begin, end)
    regrown = regions.size[kept] >= np.float32(REGROWTH) * regions.rescored_size[kept]
    if regions.degree[kept] <= graphs.exact_degree or regrown or regrouped:
        place = _enqueue_stale(regions, links, kept, place)
    return place


@helper
def _join_components(regions: Regions, merges: Merges, begin: int, end: int, merge: int) -> None:
    root = -1
    for slot in range(begin, end):
        if regions.node[slot] < 0:
            continue
        if root >= 0:
            node = len(regions.node) + merge
            for d in range(merges.vectors.shape[1]):
                merges.vectors[node, d] = 0
            _join(regions, merges, root, slot, merge, ONE)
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
    for tree in range(len(graphs.pair_counts)):
        begin, end = index(graphs.edge_offsets[tree]), index(graphs.edge_offsets[tree + 1])
        first_leaf, end_leaf = graphs.leaf_offsets[tree], graphs.leaf_offsets[tree + 1]
        _start(graphs, regions, links, tree, begin, end)
        merge, queue_end, scored, edge = first_leaf - tree, end, 0, index(-1)
        while merge < end_leaf - tree - 1:
            for place in range(begin, queue_end):
                _score(network, graphs, regions, links, place)
            # Apart from the scoring, so that the heap's branches do not stall the arithmetic.
            for place in range(begin, queue_end):
                _rank(graphs, regions, links, index(links.queue[place, 0]), begin, end)
                if graphs.recording:
                    _record(network, regions, links, pairs, place, pairs.offsets[tree] + scored)
                scored += 1
            if edge < 0:
                edge = edge_index.best(links, begin, end)
                if edge < 0:
                    _join_components(regions, merges, first_leaf, end_leaf, merge)
                    break
                if links.scored_after[edge] < _newest(regions, links, edge):
                    # One of a large region's stale pairs: it is taken, but scored afresh first.
                    queue_end = _enqueue(regions, links, begin, edge, index(-1))
                    continue
            if graphs.recording:
                pairs.node[links.pair[edge]] = len(regions.node) + merge
            queue_end = _merge(
                network, graphs, reference, regions, links, merges, edge, merge, begin, end
            )
            merge, edge = merge + 1, index(-1)
        graphs.pair_counts[tree] = scored
