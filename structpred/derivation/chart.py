"""A filled chart, which knows the trees that lost as well as those that won."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from structpred.backend import Array, backend_of
from structpred_kernels import rivals
from structpred_kernels.records import BestTrees, Chart, Spans


@dataclass(frozen=True)
class FilledChart:
    """What a chart search over a batch leaves behind.

    Attributes:
        spans: The chains.
        chart: The best few subtrees of each span that was searched.
        best: Where the best trees' merges stand in it.
        count: How many distinct trees are wanted for each chain.
    """

    spans: Spans
    chart: Chart
    best: BestTrees
    count: int

    def deferred_margins(self, unit: float = 1.0) -> Callable[[], Array]:
        """A function for the margins [merges], in `unit`s. It keeps no vector alive."""
        return partial(_margins, self._tables(), self.best.span, self.best.merge_of_edge, unit)

    def distinct_trees(
        self, logits: Array, empty: int
    ) -> list[list[tuple[list[list[int]], float]]]:
        """Each chain's best `count` trees that differ in their labeled spans.

        Args:
            logits: [entries, classes], for `chart.vectors`, in the units of the merges' scores.
            empty: The class of the nodes that are not in the n-ary tree, or -1.

        Returns:
            For each chain and tree, its spans as start, stop and class, and how far its score
            is below the first's.
        """
        offsets, cell, total, back, logits = backend_of(logits).download(*self._tables(), logits)
        regrets, sizes, spans = rivals.best_distinct(
            offsets, cell, total, back, logits, empty, self.count
        )
        rows = iter(spans.tolist())
        return [
            [
                (list(islice(rows, size)), regret)
                for regret, size in zip(*chain, strict=True)
                if regret < np.inf
            ]
            for chain in zip(regrets.tolist(), sizes.tolist(), strict=True)
        ]

    def _tables(self) -> tuple[Any, ...]:
        return self.spans.leaf_offsets, self.chart.cell, self.chart.total, self.chart.back


def _margins(tables: tuple[Any, ...], span: Array, merge_of_edge: Array, unit: float) -> Array:
    found = backend_of(span).download(*tables, span, merge_of_edge)
    offsets, cell, total, back, span, merge_of_edge = found
    splits = np.empty(len(span), np.int32)
    splits[merge_of_edge] = np.delete(np.arange(offsets[-1]), offsets[1:] - 1)
    regrets, margins = np.full_like(total, np.inf), np.full(len(span), np.inf, np.float32)
    rivals.span_margins(offsets, cell, total, back, span, splits, regrets, margins)
    return margins / np.float32(unit)
