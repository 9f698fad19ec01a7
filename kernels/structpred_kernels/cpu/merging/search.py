"""Greedy search over a batch of graphs, or over a part of one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...jit import allocating_kernel, helper, index, subroutine, unsigned
from ...records import LINEAR, VOID, Floats, Graphs, Hierarchy, Ints, Merges, Network, Pairs
from ..arithmetic import ONE
from ..products import BLOCK, multiply
from ..simd import LANES, load, store_whole
from . import edge_index, steps
from .pair_network import add_own_terms, ends, scaled_log
from .state import Links, PaddedNetwork, Regions, empty_links, empty_regions, padded


class Border(NamedTuple):
    """What holds back the search over a part of a graph."""

    perimeters: Floats  # of the regions around the part, which are its last leaves
    floor: np.float32  # the search ends at a score below this
    is_whole: int = 0  # whether this is all of the graph, so that its components are joined


NO_BORDER = Border(np.empty(0, np.float32), np.float32(-np.inf), is_whole=1)


@subroutine
def _start(
    network: PaddedNetwork,
    graphs: Graphs,
    reference: Hierarchy,
    regions: Regions,
    links: Links,
    vectors: Floats,
    tree: int,
) -> None:
    first_leaf, first_edge = index(graphs.leaf_offsets[tree]), index(graphs.edge_offsets[tree])
    for start in range(0, len(regions.node), BLOCK):
        stop = min(start + BLOCK, len(regions.node))
        rows, no_bias = vectors[first_leaf + start : first_leaf + stop], network.score[:0]
        multiply(rows, network.left, no_bias, index(LINEAR), regions.as_left[start:stop])
        multiply(rows, network.right, no_bias, index(LINEAR), regions.as_right[start:stop])
        for slot in range(start, stop):
            leaf = first_leaf + slot
            is_grouped = len(reference.group) > 0 and reference.group[leaf] >= 0
            regions.assembling[slot] = reference.parent[leaf] if is_grouped else VOID
            regions.count[slot], regions.head[slot] = is_grouped, -1
            regions.node[slot] = regions.first[slot] = regions.last[slot] = leaf
            regions.degree[slot] = regions.waiting[slot] = regions.perimeter[slot] = 0
            regions.size[slot] = regions.rescored_size[slot] = graphs.sizes[leaf]
            add_own_terms(network, graphs, regions, unsigned(slot))
    for edge in range(len(links.score)):
        given = first_edge + edge
        links.boundary[edge] = boundary = graphs.boundaries[given]
        links.log_boundary[edge] = scaled_log(boundary)
        for d in range(0, links.context.shape[1], LANES):
            store_whole(links.context[edge], d, load(graphs.context[given], d))
        for side in range(2):
            slot = unsigned(graphs.edges[given, side] - first_leaf)
            steps.attach(regions, links, unsigned(2 * edge + side), slot)
            regions.perimeter[slot] += boundary
        links.queue[edge], links.donor[edge], links.pair[edge] = edge, -1, -1
        links.scored_after[edge] = max(graphs.edges[given, 0], graphs.edges[given, 1])
    edge_index.fill_table(links.table, links.end)


@helper
def _next_edge(regions: Regions, links: Links, border: Border) -> Any:
    """The best edge that may be merged, or -1. A region whose best edge may not, waits."""
    while True:
        edge = edge_index.best(links)
        if edge < 0 or links.score[edge] < border.floor:
            return -1
        a, b = ends(links, 2 * edge)
        if not regions.waiting[a] | regions.waiting[b]:
            return edge
        regions.waiting[a] = regions.waiting[b] = 1
        edge_index.rank(links, edge, edge_index.NO_KEY)


@subroutine
def _merge_all(
    network: PaddedNetwork,
    graphs: Graphs,
    reference: Hierarchy,
    border: Border,
    regions: Regions,
    links: Links,
    merges: Merges,
    pairs: Pairs,
    merge: int,
    pair: int,
) -> tuple[int, int]:
    """Writes from `merge` and `pair` on, and returns where it stopped."""
    first_merge, queued, edge = merge, len(links.score), index(-1)
    while True:
        for place in range(queued):
            steps.score(network, graphs, regions, links, unsigned(links.queue[place]))
        # Apart from the scoring, so that the heap's branches do not stall the arithmetic.
        if merge == first_merge:
            for place in range(queued):
                links.heap[queued + place] = steps.key(graphs, regions, links, unsigned(place))
            edge_index.rank_all(links)
        elif edge < 0:
            for place in range(queued):
                scored = unsigned(links.queue[place])
                edge_index.rank(links, scored, steps.key(graphs, regions, links, scored))
        is_recording = pair + queued <= len(pairs.node) and len(pairs.node) > 0
        for place in range(queued if is_recording else 0):
            steps.record(network, regions, links, pairs, place, pair + place)
        pair += queued
        if edge < 0:
            edge = _next_edge(regions, links, border)
            if edge < 0:
                return merge, pair
            a, b = ends(links, 2 * edge)
            if links.scored_after[edge] < max(regions.node[a], regions.node[b]):
                # One of a large region's stale pairs: it is taken, but scored afresh first.
                queued, links.queue[0], links.donor[0] = 1, edge, -1
                continue
        if is_recording:
            pairs.node[links.pair[edge]] = steps.node_of(merges, merge)
        queued = steps.merge_across(
            network, graphs, reference, regions, links, merges, unsigned(edge), merge
        )
        merge, edge = merge + 1, index(-1)


@subroutine
def _join_components(regions: Regions, merges: Merges, first_leaf: int, merge: int) -> None:
    """Joins them in the order of their lowest leaves."""
    slots, root = regions.head, index(-1)
    for leaf in range(len(slots)):
        slots[leaf] = -1
    for slot in range(len(slots)):
        if regions.node[slot] >= 0:
            slots[regions.first[slot] - first_leaf] = slot
    for leaf in range(len(slots)):
        slot = index(slots[leaf])
        if slot >= 0 and root >= 0:
            node = steps.node_of(merges, merge)
            for d in range(merges.vectors.shape[1]):
                merges.vectors[node, d] = 0
            steps.join(regions, merges, unsigned(root), unsigned(slot), merge, ONE)
            merges.scores[merge], merges.wrong[merge] = -np.inf, 0
            regions.node[slot] = node
            regions.size[slot] += regions.size[root]
            merge += 1
        root = slot if slot >= 0 else root


@allocating_kernel
def _search(
    network: Network,
    graphs: Graphs,
    reference: Hierarchy,
    border: Border,
    merges: Merges,
    pairs: Pairs,
) -> int:
    """Returns the end of the merges. It counts in `pairs.offsets` even where pairs do not fit."""
    weights, merge, pair = padded(network), index(0), index(0)
    pairs.offsets[0] = 0
    for tree in range(len(graphs.leaf_offsets) - 1):
        first_leaf = index(graphs.leaf_offsets[tree])
        leaves = graphs.leaf_offsets[tree + 1] - first_leaf
        edges = index(graphs.edge_offsets[tree + 1]) - graphs.edge_offsets[tree]
        regions = empty_regions(leaves, len(weights.score))
        links = empty_links(edges, len(weights.score))
        _start(weights, graphs, reference, regions, links, merges.vectors, tree)
        for i in range(len(border.perimeters)):
            slot = leaves - len(border.perimeters) + i
            regions.perimeter[slot], regions.waiting[slot] = border.perimeters[i], 1
        merge, pair = _merge_all(
            weights,
            graphs,
            reference,
            border,
            regions,
            links,
            merges,
            pairs,
            first_leaf - tree,
            pair,
        )
        pairs.offsets[tree + 1] = pair
        if border.is_whole and merge < first_leaf + leaves - tree - 1:
            _join_components(regions, merges, first_leaf, merge)
            merge = first_leaf + leaves - tree - 1
    return merge


def greedy(
    network: Network,
    graphs: Graphs,
    reference: Hierarchy,
    merges: Merges,
    empty_pairs: Callable[[Ints, int], Pairs],
) -> Pairs:
    """Parses every graph.

    Args:
        network: The recursion's weights.
        graphs: The batch.
        reference: The correct trees; or empty arrays.
        merges: Where the trees are written. The leaves' vectors must be there.
        empty_pairs: Makes room for pairs, given their offsets and their number.

    Returns:
        The scored pairs, if `graphs.recording`. The search runs again only where they outgrow
        `graphs.pair_room`.
    """
    offsets = np.empty(len(graphs.leaf_offsets), np.int32)
    room = graphs.pair_room * (len(graphs.sizes) + len(graphs.edges))
    pairs = empty_pairs(offsets, room) if room else _NO_PAIRS._replace(offsets=offsets)
    _search(network, graphs, reference, NO_BORDER, merges, pairs)
    if not graphs.recording:
        return pairs
    count = int(offsets[-1])
    if count > room:
        pairs = empty_pairs(offsets, count)
        _search(network, graphs, reference, NO_BORDER, merges, pairs)
    return Pairs(offsets, *(values[:count] for values in pairs[1:]))


def merge_part(network: Network, part: Graphs, border: Border, merges: Merges) -> int:
    """Makes the merges within a part that the regions around it have no say in.

    A region waits from the time when its best pair is with one outside, or with one that waits.

    Returns:
        The number of merges.
    """
    pairs = _NO_PAIRS._replace(offsets=np.empty(2, np.int32))
    return _search(network, part, NO_REFERENCE, border, merges, pairs)


_INTS, _INT_ROWS = np.empty(0, np.int32), np.empty((0, 2), np.int32)
_FLOATS, _FLOAT_ROWS = np.empty(0, np.float32), np.empty((0, 0), np.float32)
NO_REFERENCE = Hierarchy(_INTS, _INTS, _INTS)
_NO_PAIRS = Pairs(
    _INTS, _INT_ROWS, _INTS, _FLOAT_ROWS, _INT_ROWS, _FLOAT_ROWS, _FLOATS, _FLOATS, _INTS
)
