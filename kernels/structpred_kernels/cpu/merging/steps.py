"""The steps of a search: scoring the queued pairs, and merging across an edge."""

from typing import Any

import numpy as np

from ...jit import helper, index, unsigned
from ...records import REGROWTH, VOID, WRONG, Floats, Graphs, Hierarchy, Merges, Pairs
from ..arithmetic import ONE
from ..simd import LANES, load, store
from . import edge_index
from .pair_network import (
    add_own_terms,
    boundary_share,
    compose,
    ends,
    is_wrong,
    project,
    scaled_log,
    score_both_ways,
)
from .state import Links, PaddedNetwork, Regions


@helper
def attach(regions: Regions, links: Links, half: Any, slot: Any) -> None:
    links.end[half], links.next[half], regions.head[slot] = slot, regions.head[slot], half
    regions.degree[slot] += 1


@helper
def _drop(regions: Regions, links: Links, edge: Any) -> None:
    """Takes an edge out of the heap. The lists forget it when they are next walked."""
    edge_index.rank(links, edge, edge_index.NO_KEY)
    for half in (unsigned(2 * edge), unsigned(2 * edge + 1)):
        regions.degree[unsigned(links.end[half])] -= 1
        links.end[half] = -1


@helper
def score(
    network: PaddedNetwork, graphs: Graphs, regions: Regions, links: Links, edge: Any
) -> None:
    forward, backward = score_both_ways(network, regions, links, edge)
    flipped = (backward > forward) & (graphs.ordered == 0)
    links.score[edge] = backward if flipped else forward
    links.left_half[edge] = 2 * edge + flipped


@helper
def key(graphs: Graphs, regions: Regions, links: Links, edge: Any) -> Any:
    value, (a, b) = links.score[edge], ends(links, 2 * edge)
    if graphs.wrong != 0 and is_wrong(regions, a, b):
        value += graphs.wrong
    return edge_index.key_of(value, edge)


@helper
def record(
    network: PaddedNetwork, regions: Regions, links: Links, pairs: Pairs, place: int, pair: int
) -> None:
    """Writes down the queued edge at `place`, for backpropagation."""
    edge, donor = unsigned(links.queue[place]), links.donor[place]
    half = index(links.left_half[edge])
    (a, b), geometry = ends(links, half), pairs.geometry[pair]
    compose(network, regions, links, half, pairs.hidden[pair])
    geometry[0], geometry[1] = regions.log_size[a], regions.log_size[b]
    geometry[2] = links.log_boundary[edge]
    geometry[3] = boundary_share(regions, links, a, edge)
    geometry[4] = boundary_share(regions, links, b, edge)
    pairs.children[pair, 0], pairs.children[pair, 1] = regions.node[a], regions.node[b]
    pairs.span[pair, 0], pairs.span[pair, 1] = regions.first[a], regions.last[b]
    pairs.left_share[pair] = regions.size[a] / (regions.size[a] + regions.size[b])
    pairs.boundary[pair] = links.boundary[edge]
    pairs.node[pair] = pairs.successor[pair] = -1
    if links.pair[edge] >= 0:
        pairs.successor[links.pair[edge]] = pair
    if donor >= 0:
        pairs.successor[links.pair[donor]] = pair
    links.pair[edge] = pair


@helper
def _move_towards(out: Floats, target: Floats, share: Any) -> None:
    for d in range(0, len(out), LANES):
        store(out, d, load(out, d) + share * (load(target, d) - load(out, d)))


@helper
def join(regions: Regions, merges: Merges, a: Any, b: Any, merge: int, carry: Any) -> None:
    """Writes the merge, and mixes the children's mean into the vector that is there."""
    left, right = regions.node[a], regions.node[b]
    merges.children[merge, 0], merges.children[merge, 1] = left, right
    share = regions.size[a] / (regions.size[a] + regions.size[b])
    out = merges.vectors[node_of(merges, merge)]
    u, v = merges.vectors[unsigned(left)], merges.vectors[unsigned(right)]
    for d in range(0, len(out), LANES):
        mean = share * load(u, d) + (ONE - share) * load(v, d)
        store(out, d, load(out, d) + carry * (mean - load(out, d)))


@helper
def node_of(merges: Merges, merge: int) -> int:
    return len(merges.vectors) - len(merges.scores) + merge


@helper
def _assembling(reference: Hierarchy, regions: Regions, a: Any, b: Any) -> Any:
    first, second = regions.assembling[a], regions.assembling[b]
    if first == VOID or second == VOID:
        return max(first, second)
    if is_wrong(regions, a, b):
        return WRONG
    finished = regions.count[a] + regions.count[b] == reference.count[first]
    return reference.parent[first] if finished else first


@helper
def _inherit(regions: Regions, links: Links, kept: Any, gone: Any) -> int:
    """Moves the edges of `gone` to `kept`, pools twins, and queues them. Returns their number."""
    edge_index.make_room(links, regions.degree[gone])
    following, queued = regions.head[gone], 0
    while following >= 0:
        half = unsigned(following)
        following, edge, donor = links.next[half], unsigned(half >> 1), index(-1)
        if links.end[half] < 0:
            continue
        found = edge_index.find_or_add(links, kept, links.end[unsigned(half ^ 1)], edge)
        if found < 0:
            attach(regions, links, half, kept)
        else:
            twin = unsigned(found)
            links.boundary[twin] += links.boundary[edge]
            links.log_boundary[twin] = scaled_log(links.boundary[twin])
            share = links.boundary[edge] / links.boundary[twin]
            _move_towards(links.context[twin], links.context[edge], share)
            _drop(regions, links, edge)
            edge, donor = twin, index(edge)
        links.queue[unsigned(queued)], links.donor[unsigned(queued)] = edge, donor
        links.scored_after[edge] = regions.node[kept]
        queued += 1
    return queued


@helper
def _enqueue_stale(regions: Regions, links: Links, slot: Any, queued: int) -> int:
    """Queues a region's other edges, and unlinks those that are gone."""
    node, following, previous = regions.node[slot], regions.head[slot], index(-1)
    regions.head[slot], regions.rescored_size[slot] = -1, regions.size[slot]
    # Each entry is written, and kept or not by arithmetic: a branch would be mispredicted.
    while following >= 0:
        half = unsigned(following)
        following, edge, is_live = links.next[half], unsigned(half >> 1), links.end[half] >= 0
        links.next[half], previous = previous, index(half) if is_live else previous
        links.queue[unsigned(queued)], links.donor[unsigned(queued)] = edge, -1
        queued += is_live & (links.scored_after[edge] < node)
        links.scored_after[edge] = node
    regions.head[slot] = previous
    return queued


@helper
def merge_across(
    network: PaddedNetwork,
    graphs: Graphs,
    reference: Hierarchy,
    regions: Regions,
    links: Links,
    merges: Merges,
    edge: Any,
    merge: int,
) -> int:
    """Makes one region of an edge's two, and queues the pairs to score. Returns their number."""
    node, half = node_of(merges, merge), index(links.left_half[edge])
    a, b = ends(links, half)
    compose(network, regions, links, half, merges.vectors[node])
    join(regions, merges, a, b, merge, network.carry)
    merges.scores[merge], merges.wrong[merge] = links.score[edge], is_wrong(regions, a, b)

    kept, gone = (a, b) if regions.degree[a] >= regions.degree[b] else (b, a)
    assembling = _assembling(reference, regions, a, b)
    regrouped = assembling != regions.assembling[kept] and graphs.wrong != 0
    regions.node[kept], regions.node[gone], regions.assembling[kept] = node, -1, assembling
    regions.first[kept] = min(regions.first[a], regions.first[b])
    regions.last[kept] = max(regions.last[a], regions.last[b])
    regions.count[kept] += regions.count[gone]
    regions.size[kept] += regions.size[gone]
    regions.perimeter[kept] += regions.perimeter[gone] - np.float32(2) * links.boundary[edge]
    project(network, regions, kept, merges.vectors[node])
    add_own_terms(network, graphs, regions, kept)

    _drop(regions, links, edge)
    queued = _inherit(regions, links, kept, gone)
    regrown = regions.size[kept] >= np.float32(REGROWTH) * regions.rescored_size[kept]
    if regions.degree[kept] <= graphs.exact_degree or regrown or regrouped:
        queued = _enqueue_stale(regions, links, kept, queued)
    return queued
