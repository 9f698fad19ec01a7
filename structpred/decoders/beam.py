"""Chart search over a chain."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from structpred.backend import Array, to_numpy
from structpred.derivation import HELD, Derivation, Search
from structpred.derivation.chart import FilledChart
from structpred.errors import StructpredError
from structpred.registry.settings import Changeable
from structpred_kernels.records import BestTrees, Chart, Spans

from .base import Decoder
from .pruning import estimate_spans, span_budget

_RIVALS = 4  # subtrees that a cell lists in prediction, for margins and alternatives


class Beam(Decoder):
    """Fills a chart over a chain with the `k` best subtrees of each span (section 4.4).

    Training searches every span, in time that grows with the cube of the length. Prediction first
    rules out the spans that look worst from the leaf layers.

    Attributes:
        k: How many subtrees of each span are tried as children.
        breadth: Prediction searches `breadth * n ** 1.5` of the spans of `n` leaves: with 5, all
            of them up to 100 leaves. None searches every span.
        best: Above 1, each tree gets that many `alternatives`.
        max_leaves: Longer inputs are refused.
    """

    needs_chain: ClassVar[bool] = True
    pools_regions: ClassVar[bool] = False

    k: Changeable[Annotated[int, Field(ge=1, le=1000)]] = 1
    breadth: Changeable[Annotated[float, Field(gt=0, le=1000)] | None] = 5.0
    best: Changeable[Annotated[int, Field(ge=1, le=100)]] = 1
    max_leaves: Changeable[Annotated[int, Field(ge=1, le=2000)]] = 800

    def vectors_needed(self, leaves: Array, edges: Array) -> Array:
        if leaves.max() > self.max_leaves:
            raise StructpredError(
                f"an input of {leaves.max():,} leaves is past the chart's limit of "
                f"{self.max_leaves:,}: split it, or use the decoder greedy"
            )
        cells = leaves * leaves // 2
        if self.breadth is not None:
            cells = np.minimum(cells, span_budget(leaves, self.breadth).astype(np.int64))
        return 16 * leaves + self.k * cells * (3 + self.best // 16)

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        backend, batch, network = search.backend, search.batch, search.network
        reference, leaves = search.reference, batch.n_leaves
        predicting = reference is None and not search.recording
        reach = backend.ints(0, 2) if reference is None else reference.reach
        supervised = int(reference is not None)
        spans = Spans(batch.leaf_offsets, batch.tree_of_leaf, reach, supervised, leaves)
        vectors = search.activations.leaves
        projected = backend.product(vectors, network.compose, quantized=search.quantized)
        projected = projected.reshape(leaves, 2, -1)

        kept = backend.ints(batch.longest, leaves)
        backend.kernels.mark_spans(spans, int(cost <= HELD), kept)
        if predicting and self.breadth is not None and self._prunes(batch.longest):
            backend.kernels.prune_spans(
                spans, estimate_spans(search, projected, self.breadth), kept
            )
        depth = max(self.k, _RIVALS) if predicting else self.k
        chart, ends = self._empty_chart(search, kept, cost, depth)
        chart.projected[: leaves * self.k : self.k] = projected
        backend.kernels.fill_chart(network, spans, chart, ends, search.quantized)

        merges, count = search.empty_merges(), batch.n_merges
        ints = backend.ints
        best = BestTrees(ints(count), merges.children, ints(count, 2), merges.wrong, ints(count))
        backend.kernels.backtrack(spans, chart, best)
        hidden = merges.vectors[leaves:]
        hidden[...] = chart.vectors.take(best.entry, axis=0)
        hidden.dot(network.score, out=merges.scores)
        pairs = search.empty_pairs(search.merge_offsets, 0)._replace(
            children=merges.children,
            node=backend.xp.arange(leaves, leaves + count, dtype=np.int32),
            hidden=hidden,
            span=best.span,
            geometry=backend.zeros(count, len(network.geometry)),
            left_share=backend.zeros(count),
            successor=backend.xp.full(count, -1, np.int32),
        )
        filled = FilledChart(spans, chart, best, self.best) if predicting else None
        return Derivation(merges, pairs, best.merge_of_edge, search, filled)

    def _prunes(self, length: int) -> bool:
        assert self.breadth is not None
        return bool(span_budget(length, self.breadth) < length * (length - 1) // 2)

    def _empty_chart(
        self, search: Search, kept: Array, cost: float, depth: int
    ) -> tuple[Chart, Array]:
        """A chart with a cell for each kept span, and the number of cells up to each width."""
        backend, width, leaves = search.backend, search.network.width, search.batch.n_leaves
        cell = backend.xp.cumsum(kept, dtype=np.int32).reshape(kept.shape)
        ends = to_numpy(cell[:, -1].copy())  # the search's one wait for a GPU
        cell *= kept
        cell -= 1
        cells = int(ends[-1])
        back = backend.xp.full((cells, depth, 3), -1, np.int32)
        back[:leaves, 0] = 0
        chart = Chart(
            cell,
            search.activations.context,
            search.activations.outer,
            vectors=backend.floats(cells * self.k, width),
            projected=backend.floats(cells * self.k, 2, width),
            total=backend.zeros(cells, depth),
            back=back,
            cost=np.float32(cost),
            beam=self.k,
            depth=depth,
        )
        return chart, ends
