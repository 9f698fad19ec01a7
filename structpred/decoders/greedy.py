"""Greedy search over any graph."""

from itertools import chain, islice
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from structpred.backend import get_backend
from structpred.derivation import Derivation, Search
from structpred.registry.settings import Changeable
from structpred_kernels.records import Graphs, Hierarchy

from .base import Decoder
from .parts import merge_in_parts

_USUAL_PAIRS = 12
_MOST_SPARE_BYTES = 1 << 30


class Greedy(Decoder):
    """Merges the best pair of neighbors until one region is left (the paper's section 4.2).

    Attributes:
        exact_degree: A region with more neighbors has all its pairs rescored only each time it
            grows by an eighth, so that a huge boundary does not take quadratic time.
        exact_leaves: A graph with more leaves is predicted in parts on all cores, even where its
            layers run on a GPU. Two regions then merge when each is the other's best, without
            waiting for better pairs far away.
    """

    pools_regions: ClassVar[bool] = True

    exact_degree: Changeable[Annotated[int, Field(ge=0, lt=2**31)]] = 64
    exact_leaves: Changeable[Annotated[int, Field(ge=0)]] = 30_000

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        backend, batch, start = search.backend, search.batch, search.activations
        xp, contiguous = backend.xp, backend.xp.ascontiguousarray
        is_predicting = search.reference is None and not search.recording
        has_large = is_predicting and not batch.is_chain and batch.longest > self.exact_leaves
        if has_large and backend.name != "cpu":
            return self._predict_on_cpu(search)
        graphs = Graphs(
            batch.leaf_offsets,
            batch.edge_offsets,
            contiguous(batch.sizes),
            contiguous(batch.edges),
            contiguous(batch.boundaries),
            contiguous(start.context),
            start.outer,
            ordered=int(batch.is_chain),
            exact_degree=self.exact_degree,
            wrong=np.float32(cost),
            recording=int(search.recording),
            pair_room=_pair_room(search),
        )
        merges, none = search.empty_merges(), backend.ints(0)
        if has_large:
            merge_in_parts(search, graphs, merges, self.exact_leaves)
            return Derivation(merges, search.empty_pairs(none, 0), None, search)
        correct = search.reference.hierarchy if search.reference else Hierarchy(none, none, none)
        pairs = backend.kernels.greedy(search.network, graphs, correct, merges, search.empty_pairs)
        if not search.recording:
            return Derivation(merges, pairs, None, search)
        # Each tree's first pairs are its edges, in order.
        shift = (pairs.offsets - batch.edge_offsets)[batch.tree_of_leaf[batch.edges[:, 0]]]
        return Derivation(merges, pairs, xp.arange(len(batch.edges)) + shift, search)

    def _predict_on_cpu(self, search: Search) -> Derivation:
        """A GPU would give a whole graph to one block, while its parts can use every core."""
        backend, batch = search.backend, search.batch
        batch = batch._replace(features=None, lookups=None, edge_features=None)
        given: Any = batch, search.network, search.activations
        arrays = iter(backend.download(*chain(*given)))
        on_cpu: Any = [record._make(islice(arrays, len(record))) for record in given]
        found = Greedy.decode(self, Search(get_backend("cpu"), *on_cpu))
        return Derivation(backend.put(found.merges), backend.put(found.pairs), None, search)


def _pair_room(search: Search) -> int:
    """The pairs to make room for, for each leaf and edge. With 0, a first search counts them."""
    batch = search.batch
    room = 2 if batch.is_chain else _USUAL_PAIRS
    needed = room * (batch.n_leaves + len(batch.edges)) * 4 * (search.network.width + 13)
    return room if search.recording and needed <= _MOST_SPARE_BYTES else 0
