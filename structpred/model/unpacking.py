"""From decoded batches to a forest."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, backend_of, to_numpy
from structpred.derivation.chart import FilledChart
from structpred.structures.batch import Batch
from structpred.structures.inputs import Input
from structpred.structures.tree import Forest
from structpred_kernels import host
from structpred_kernels.records import Merges

from .alternatives import ranked_trees, score_unit
from .settings import Resolved


class Decoded(NamedTuple):
    """A batch's trees, on the device that decoded them."""

    merges: Merges  # its `vectors` may be a function that builds them
    labels: Array = None  # [nodes]: a class's number
    tags: Array = None  # [leaves]
    chart: FilledChart | None = None
    chart_logits: Array = None  # [entries, classes], where alternatives are wanted


class _Parts:
    """Rows of a forest's array that stay with their batches until someone calls for them."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.parts: list[tuple[Array, Any]] = []  # the rows, and their values or a function

    def __call__(self) -> Array:
        gathered = np.empty(self.shape, np.float32)
        for rows, values in self.parts:
            gathered[rows] = to_numpy(values() if callable(values) else values)
        return gathered


class ForestBuilder:
    """Threads may add batches at the same time, since each tree has its own place."""

    def __init__(
        self,
        inputs: Sequence[Input],
        settings: Resolved,
        classes: Array = (),
        tags: Array = (),
    ) -> None:
        offsets = np.array([0, *accumulate(map(len, inputs))])
        leaves, trees = int(offsets[-1]), len(inputs)
        self.classes, self.tags = classes, tags
        self.vectors = _Parts(2 * leaves - trees, settings.width)
        self.margins = _Parts(leaves - trees)
        self.settings = settings
        self.forest = Forest(
            offsets=offsets,
            children=np.empty((leaves - trees, 2), np.int32),
            scores=np.empty(leaves - trees, np.float32),
            vectors=self.vectors,
            labels=np.empty(2 * leaves - trees, classes.dtype) if len(classes) else None,
            tags=np.empty(leaves, tags.dtype) if len(tags) else None,
            n_components=np.empty(trees, np.int64),
            calibrated=settings.calibrated,
            threshold=settings.threshold,
            inputs=inputs,
            alternatives=[()] * trees,
        )

    def add(self, trees: Array, batch: Batch, decoded: Decoded) -> None:
        """`batch` is on the host, and holds the inputs whose numbers are `trees`."""
        forest, (merges, labels, tags, chart, chart_logits) = self.forest, decoded
        found = merges.children, merges.scores, labels, tags
        children, scores, labels, tags = backend_of(merges.scores).download(*found)
        arrays = forest.offsets, forest.children, forest.scores, forest.n_components
        leaf_rows, merge_rows, node_rows = host.place_trees(
            batch.leaf_offsets, children, scores, trees, forest.calibrated, arrays
        )
        self.vectors.parts.append((node_rows, merges.vectors))
        if forest.labels is not None:
            forest.labels[node_rows] = self.classes[labels]
        if forest.tags is not None:
            forest.tags[leaf_rows] = self.tags[tags]
        if chart is None:
            return
        unit = score_unit(self.settings)
        self.margins.parts.append((merge_rows, chart.deferred_margins(unit)))
        forest.margins = self.margins
        if chart_logits is not None:
            classes = np.asarray(self.classes).tolist()
            ranked = ranked_trees(chart, chart_logits, classes, unit)
            for tree, alternatives in zip(trees.tolist(), ranked, strict=True):
                forest.alternatives[tree] = alternatives
