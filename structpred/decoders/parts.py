"""Greedy search over a large graph on the CPU, in parts that fit the cache and merge at once.

Within a part, two regions merge only if each is the other's best among all its neighbors, those
outside included. What is left is contracted and cut afresh. The parts follow from the graph
alone, so the tree does not depend on the number of cores.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from structpred.backend import Array
from structpred.derivation import Search
from structpred.threads import in_runs, parallel_map, thread_count
from structpred_kernels import host
from structpred_kernels.cpu.gathering import take_rows
from structpred_kernels.cpu.merging import partition
from structpred_kernels.cpu.merging.search import NO_BORDER, Border, merge_part
from structpred_kernels.records import Adjacency, Graphs, Merges

PART_LEAVES = 2048
_LEAST_PROGRESS = 0.2  # the share of the regions that a round must merge to be worth another
_MOST_CROSSING = 0.5  # where more of the edges join two parts, the graph has no distant parts
# First come the merges that are more likely right than wrong, as they would in one search.
_FLOORS = (0.0, -np.inf)


class _Level(NamedTuple):
    """The regions that are left, as a graph."""

    nodes: Array
    sizes: Array
    edges: Array
    boundaries: Array
    context: Array


class _Merged(NamedTuple):
    """The merges of a part, in its own numbers."""

    members: Array  # the level's regions in the part
    nodes: Array  # for each of its leaves: the members, then their neighbors
    merges: Merges


def merge_in_parts(search: Search, graphs: Graphs, merges: Merges, exact_leaves: int) -> None:
    """Predicts as the kernel `greedy` does, but in parts for graphs above `exact_leaves`."""
    leaf_offsets, edge_offsets = graphs.leaf_offsets.tolist(), graphs.edge_offsets.tolist()
    merges.wrong[...] = 0
    for tree, first in enumerate(leaf_offsets[:-1]):
        stop, edges = leaf_offsets[tree + 1], slice(*edge_offsets[tree : tree + 2])
        level = _Level(
            np.arange(first, stop, dtype=np.int32),
            graphs.sizes[first:stop],
            graphs.edges[edges] - first if first else graphs.edges[edges],
            graphs.boundaries[edges],
            graphs.context[edges],
        )
        _Parser(search, graphs, merges, first - tree).parse(
            level, _FLOORS if stop - first > exact_leaves else ()
        )


class _Parts:
    """A level, cut into compact runs of `PART_LEAVES` regions."""

    def __init__(self, level: _Level) -> None:
        self.level, count = level, len(level.nodes)
        self.adjacency = Adjacency(*host.adjacency(level.edges, count))
        self.order, self.place, self.crossing = partition.grow_parts(self.adjacency, PART_LEAVES)
        self.perimeters = partition.perimeters(level.edges, level.boundaries, count)

    def cut_out(self, start: int) -> tuple[Array, _Level, Array]:
        """A part's members; their graph, with the regions around it last; and their perimeters."""
        level, members = self.level, self.order[start : start + PART_LEAVES]
        ends, edges = partition.edges_of_part(self.adjacency, members, self.place)
        is_outside = ends[:, 1] < 0
        around, numbers = np.unique(~ends[is_outside, 1], return_inverse=True)
        ends[is_outside, 1] = len(members) + numbers
        regions = np.concatenate([members, around])
        context = np.empty((len(edges), level.context.shape[1]), np.float32)
        take_rows(level.context, edges, context)
        nodes, sizes = level.nodes.take(regions), level.sizes.take(regions)
        part = _Level(nodes, sizes, ends, level.boundaries.take(edges), context)
        return members, part, self.perimeters.take(around)


class _Parser:
    """Writes one graph's merges from `written` on."""

    def __init__(self, search: Search, graphs: Graphs, merges: Merges, written: int) -> None:
        self.search, self.graphs, self.merges, self.written = search, graphs, merges, written

    def parse(self, level: _Level, floors: tuple[float, ...]) -> None:
        for floor in floors:
            while len(level.nodes) > 2 * PART_LEAVES:
                before, level = len(level.nodes), self._round(level, floor)
                if len(level.nodes) > (1 - _LEAST_PROGRESS) * before:
                    break
        merges = self._search(level, NO_BORDER)
        self._write(level.nodes, merges, self.written)

    def _round(self, level: _Level, floor: float) -> _Level:
        """Merges within each part, and contracts the graph."""
        count, before = len(level.nodes), self.written
        parts = _Parts(level)
        if parts.crossing > _MOST_CROSSING * len(level.edges):
            return level
        region, nodes = np.empty(count, np.int32), np.empty(count, np.int32)

        def merge(start: int) -> _Merged:
            members, part, perimeters = parts.cut_out(start)
            merges = self._search(part, Border(perimeters, np.float32(floor)))
            return _Merged(members, part.nodes, merges)

        def write(task: tuple[int, int, _Merged]) -> None:
            start, written, (members, part_nodes, merges) = task
            numbers = self._write(part_nodes, merges, written)
            trees, roots = partition.roots(merges.children, len(members), len(part_nodes))
            first = start - (written - before)
            region[members], nodes[first : first + len(roots)] = first + trees, numbers[roots]

        # A few parts at a time, so that their memory is used again.
        starts, wave = range(0, count, PART_LEAVES), 16 * thread_count()
        for at in range(0, len(starts), wave):
            found = parallel_map(merge, starts[at : at + wave])
            made = (len(part.merges.scores) for part in found)
            *places, self.written = accumulate(made, initial=self.written)
            parallel_map(write, zip(starts[at : at + wave], places, found, strict=True))
        return self._contracted(level, region, nodes[: count - (self.written - before)])

    def _contracted(self, level: _Level, region: Array, nodes: Array) -> _Level:
        backend = self.search.backend
        edges, boundaries, plan = partition.contract(
            level.edges, level.boundaries, region, len(nodes)
        )
        context = backend.zeros(len(edges), level.context.shape[1])
        in_runs(lambda r: partition.pool(level.context, plan, r.start, r.stop, context), len(nodes))
        sizes = np.bincount(region, level.sizes).astype(np.float32)
        return _Level(nodes, sizes, edges, boundaries, context)

    def _search(self, level: _Level, border: Border) -> Merges:
        backend, count = self.search.backend, len(level.nodes)
        vectors = backend.floats(2 * count - 1, self.search.network.width)
        take_rows(self.merges.vectors, level.nodes, vectors)
        children, scores = backend.ints(count - 1, 2), backend.floats(count - 1)
        merges = Merges(children, scores, backend.ints(count - 1), vectors)
        graph = self.graphs._replace(
            leaf_offsets=np.array([0, count], np.int32),
            edge_offsets=np.array([0, len(level.edges)], np.int32),
            sizes=level.sizes,
            edges=level.edges,
            boundaries=level.boundaries,
            context=level.context,
        )
        made = merge_part(self.search.network, graph, border, merges)
        return Merges(children[:made], scores[:made], None, vectors[count : count + made])

    def _write(self, nodes: Array, found: Merges, written: int) -> Array:
        """Copies the merges over `nodes` to their place. Returns their nodes' new numbers."""
        merges, count = self.merges, len(found.scores)
        first = self.search.batch.n_leaves + written
        numbers = np.concatenate([nodes, np.arange(first, first + count, dtype=np.int32)])
        merges.children[written : written + count] = numbers.take(found.children)
        merges.scores[written : written + count] = found.scores
        merges.vectors[first : first + count] = found.vectors
        return numbers
