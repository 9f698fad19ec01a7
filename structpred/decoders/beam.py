"""Chart search over a chain."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from structpred.backend import Array, to_numpy
from structpred.derivation import HELD, Derivation, Search, activate
from structpred.errors import StructpredError
from structpred_kernels.records import Chart

from .base import Decoder


class Beam(Decoder):
    """Fills a chart over a chain with the `k` best subtrees of each span (section 4.4).

    Memory grows with the square of the length and time with its cube, hence `max_leaves`.
    """

    needs_chain: ClassVar[bool] = True
    pools_regions: ClassVar[bool] = False

    k: Annotated[int, Field(ge=1, le=1000)] = 1
    max_leaves: Annotated[int, Field(ge=1, le=2000)] = 800

    def vectors_needed(self, leaves: Array, edges: Array) -> Array:
        if leaves.max() > self.max_leaves:
            raise StructpredError(
                f"an input of {leaves.max():,} leaves is past the chart's limit of "
                f"{self.max_leaves:,}: split it, or use the decoder greedy"
            )
        return 16 * leaves + self.k * leaves * leaves

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        backend, network, leaves = search.backend, search.network, search.batch.n_leaves
        chart, bounds = self._empty_chart(search, cost)
        projected = chart.projected.reshape(len(chart.total), -1)
        projected[: leaves * self.k : self.k] = search.activations.leaves @ network.compose
        hidden = backend.zeros(leaves * self.k, network.width)
        for width in range(2, search.batch.longest + 1):
            begin, end = bounds[width - 1], bounds[width]
            found = hidden[: (end - begin) * self.k]
            backend.kernels.fill_diagonal(network, chart, width, begin, found)
            backend.xp.matmul(found, network.compose, out=projected[begin * self.k : end * self.k])
        return self._best_trees(search, chart)

    def _empty_chart(self, search: Search, cost: float) -> tuple[Chart, list[int]]:
        """The chart, and the cell at which each diagonal begins."""
        backend, batch, reference = search.backend, search.batch, search.reference
        xp, leaves = backend.xp, batch.n_leaves
        firsts = xp.arange(leaves, dtype=np.int32)
        lasts = firsts + xp.arange(batch.longest, dtype=np.int32)[:, None]
        present = lasts < batch.leaf_offsets[batch.tree_of_leaf + 1]
        wrong = None
        if reference is not None and cost:
            wrong = ~reference.is_right(firsts, xp.minimum(lasts, leaves - 1))
            if cost <= HELD:
                present &= ~wrong
        places = xp.flatnonzero(present)
        cell = xp.full(present.size, -1, np.int32)
        cell[places] = xp.arange(len(places), dtype=np.int32)
        entries = len(places) * self.k
        back = xp.full((entries, 3), -1, np.int32)
        back[: leaves * self.k : self.k] = 0
        chart = Chart(
            cell.reshape(present.shape),
            first=(places % leaves).astype(np.int32),
            cost=backend.zeros(len(places))
            if wrong is None
            else wrong.take(places) * np.float32(cost),
            gap=firsts - batch.tree_of_leaf,
            context=search.activations.context,
            outer=search.activations.outer,
            projected=backend.floats(entries, 2, search.network.width),
            total=backend.zeros(entries),
            back=back,
            beam=self.k,
            leaves=leaves,
        )
        return chart, [0, *np.cumsum(to_numpy(present.sum(axis=1))).tolist()]

    def _best_trees(self, search: Search, chart: Chart) -> Derivation:
        backend, batch = search.backend, search.batch
        xp, leaves, count = backend.xp, batch.n_leaves, batch.n_merges
        merges, entries, span = search.empty_merges(), backend.ints(count), backend.ints(count, 2)
        backend.kernels.backtrack(chart, batch.leaf_offsets, entries, merges.children, span)
        left, right, split = chart.back[entries].T
        inputs = (
            chart.projected[left, 0] + chart.projected[right, 1] + chart.context[chart.gap[split]]
        )
        inputs += chart.outer[span[:, 0], 0] + chart.outer[span[:, 1], 1]
        hidden = merges.vectors[leaves:]
        hidden[...] = activate(search.network, inputs)
        merges.scores[...] = hidden @ search.network.score
        merges.wrong[...] = 0 if search.reference is None else ~search.reference.is_right(*span.T)
        offsets = batch.leaf_offsets - xp.arange(batch.n_trees + 1, dtype=np.int32)
        pairs = search.empty_pairs(offsets, 0)._replace(
            children=merges.children,
            node=xp.arange(leaves, leaves + count, dtype=np.int32),
            hidden=hidden,
            span=span,
            geometry=backend.zeros(count, len(search.network.geometry)),
            left_share=backend.zeros(count),
            successor=xp.full(count, -1, np.int32),
        )
        return Derivation(merges, pairs, xp.argsort(split), search)
