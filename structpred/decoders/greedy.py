"""Greedy search over any graph."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from structpred.backend import Array
from structpred.derivation import Derivation, Search
from structpred_kernels.records import VOID, Graphs, Hierarchy, Links, Pairs, Regions

from .base import Decoder


class Greedy(Decoder):
    """Merges the best pair of neighbors until one region is left (the paper's section 4.2).

    A region with more than `exact_degree` neighbors has all its pairs rescored only each time
    it grows by an eighth, so that a huge boundary does not take quadratic time.
    """

    pools_regions: ClassVar[bool] = True

    exact_degree: Annotated[int, Field(ge=0, lt=2**31)] = 64

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        xp, batch = search.backend.xp, search.batch
        pairs = search.empty_pairs(search.backend.ints(0), 0)
        derivation, counts = self._run(search, cost, pairs)
        if not search.recording:
            return derivation
        # The first run told how many pairs there are; the second records them.
        offsets = xp.concatenate([xp.zeros(1, np.int32), xp.cumsum(counts, dtype=np.int32)])
        derivation, _ = self._run(search, cost, search.empty_pairs(offsets, int(offsets[-1])))
        shift = (offsets - batch.edge_offsets)[batch.tree_of_leaf[batch.edges[:, 0]]]
        return replace(derivation, pair_of_edge=xp.arange(len(batch.edges)) + shift)

    def _run(self, search: Search, cost: float, pairs: Pairs) -> tuple[Derivation, Array]:
        backend, batch, start = search.backend, search.batch, search.activations
        xp, ints, floats = backend.xp, backend.ints, backend.floats
        leaves, edges = batch.n_leaves, len(batch.edges)
        hierarchy = Hierarchy(ints(0), ints(0), ints(0))
        assembling = xp.full(leaves, VOID, np.int32)
        if search.reference is not None:
            hierarchy = search.reference.hierarchy
            assembling = xp.where(hierarchy.group < 0, assembling, hierarchy.parent[:leaves])
        graphs = Graphs(
            batch.leaf_offsets,
            batch.edge_offsets,
            start.outer,
            ordered=int(batch.is_chain),
            exact_degree=self.exact_degree,
            wrong=np.float32(cost),
            recording=int(len(pairs.offsets) > 0),
            pair_counts=ints(batch.n_trees),
        )
        regions = Regions(
            projected=(start.leaves @ search.network.compose).reshape(leaves, 2, -1),
            size=batch.sizes.copy(),
            assembling=assembling,
            node=ints(leaves),
            count=ints(leaves),
            span=ints(leaves, 2),
            head=ints(leaves),
            degree=ints(leaves),
            perimeter=floats(leaves),
            log_size=floats(leaves),
            rescored_size=floats(leaves),
        )
        links = Links(
            context=start.context.copy(),
            boundary=batch.boundaries.copy(),
            end=batch.edges.flatten(),
            next=ints(2 * edges),
            bucket=ints(edges),
            collision=ints(edges),
            heap=xp.empty(2 * edges, np.int64),
            score=floats(edges),
            left_half=ints(edges),
            scored_after=ints(edges),
            pair=ints(edges),
            queue=ints(edges, 2),
        )
        merges = search.empty_merges()
        backend.kernels.greedy(search.network, graphs, hierarchy, regions, links, merges, pairs)
        return Derivation(merges, pairs, None, search), graphs.pair_counts
