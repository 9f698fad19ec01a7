"""Greedy search over any graph."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from structpred.derivation import Derivation, Search
from structpred_kernels.records import Graphs, Hierarchy

from .base import Decoder

_USUAL_PAIRS = 12
_MOST_SPARE_BYTES = 1 << 30


class Greedy(Decoder):
    """Merges the best pair of neighbors until one region is left (the paper's section 4.2).

    A region with more than `exact_degree` neighbors has all its pairs rescored only each time
    it grows by an eighth, so that a huge boundary does not take quadratic time.
    """

    pools_regions: ClassVar[bool] = True

    exact_degree: Annotated[int, Field(ge=0, lt=2**31)] = 64

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        backend, batch, start = search.backend, search.batch, search.activations
        xp, contiguous = backend.xp, backend.xp.ascontiguousarray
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
        correct = search.reference.hierarchy if search.reference else Hierarchy(none, none, none)
        pairs = backend.kernels.greedy(search.network, graphs, correct, merges, search.empty_pairs)
        if not search.recording:
            return Derivation(merges, pairs, None, search)
        # Each tree's first pairs are its edges, in order.
        shift = (pairs.offsets - batch.edge_offsets)[batch.tree_of_leaf[batch.edges[:, 0]]]
        return Derivation(merges, pairs, xp.arange(len(batch.edges)) + shift, search)


def _pair_room(search: Search) -> int:
    """The pairs to make room for, for each leaf and edge. With 0, a first search counts them."""
    batch = search.batch
    room = 2 if batch.is_chain else _USUAL_PAIRS
    needed = room * (batch.n_leaves + len(batch.edges)) * 4 * (search.network.width + 13)
    return room if search.recording and needed <= _MOST_SPARE_BYTES else 0
