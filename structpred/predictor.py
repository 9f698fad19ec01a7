"""A network with its weights and all else that it learned: from inputs to a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from .backend import Array, Backend, to_numpy
from .batch import Batch, Layout, Scaling, pack, split_by_cost
from .correct import Label
from .errors import StructpredError
from .inputs import MAX_LEAVES, Input
from .layers import Pass, sigmoid
from .model_settings import ModelSettings
from .network import TreeNetwork
from .storage import State
from .tree import Forest
from .weights import Weights


@dataclass(frozen=True)
class Schema:
    """What the training data settles, before any weight is learned."""

    settings: ModelSettings  # with every choice made
    layout: Layout
    scaling: Scaling
    ids: int
    classes: list[Label]
    tags: list[Label]
    grouped: bool

    @cached_property
    def network(self) -> TreeNetwork:
        return TreeNetwork(self.settings, self.layout, self.ids, len(self.classes), len(self.tags))

    def batch(self, inputs: Sequence[Input]) -> Batch:
        return self.scaling.apply(pack(inputs, self.scaling.units), self.settings.clip)

    def state(self) -> State:
        return {
            "layout": self.layout._asdict(),
            "scaling": self.scaling._asdict(),
            "ids": self.ids,
            "classes": self.classes,
            "tags": self.tags,
            "grouped": self.grouped,
        }

    @classmethod
    def restore(cls, settings: ModelSettings, state: State) -> Self:
        layout, scaling = Layout(**state["layout"]), Scaling(**state["scaling"])
        shapes = [(2, layout.features), (2, layout.edge_features), (2,)]
        if (
            [array.shape for array in scaling] != shapes
            or not all(np.isfinite(array).all() for array in scaling)
            or not all(isinstance(n, int) and 0 <= n <= MAX_LEAVES for n in (*layout, state["ids"]))
            or not all(isinstance(name, str | int) for name in state["classes"] + state["tags"])
        ):
            raise StructpredError("its description of the inputs is damaged")
        settings = settings.resolved(layout.is_chain, state["grouped"])
        return cls(
            settings, layout, scaling, *(state[k] for k in ("ids", "classes", "tags", "grouped"))
        )


@dataclass
class Predictor:
    schema: Schema
    weights: Weights
    _placed: dict[str, Weights] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.schema, Weights(self.weights.shapes, to_numpy(self.weights.flat)))

    def run_on(self, backend: Backend) -> Pass:
        if backend.name not in self._placed:
            self._placed[backend.name] = self.weights.to(backend)
        return Pass(backend, self._placed[backend.name])

    def predict(self, inputs: Sequence[Input], backend: Backend) -> Forest:
        schema, settings = self.schema, self.schema.settings
        schema.layout.check(inputs)
        leaves = np.array([len(item) for item in inputs], np.int64)
        edges = np.array([len(item.edges) for item in inputs], np.int64)
        forest = self._empty_forest(inputs, leaves)
        if not inputs:
            return forest
        needed = 4 * settings.width * settings.decoder.vectors_needed(leaves, edges)
        # Chains of like length step through their recurrence and chart together.
        order = (
            np.argsort(-leaves, kind="stable") if schema.layout.is_chain else np.arange(len(inputs))
        )
        run = self.run_on(backend)
        backend.map(
            lambda trees: self._fill(forest, trees, run),
            split_by_cost(order, needed, backend.scratch_bytes()),
        )
        return forest

    def _empty_forest(self, inputs: Sequence[Input], leaves: Array) -> Forest:
        schema, total, trees = self.schema, int(leaves.sum()), len(inputs)
        return Forest(
            np.concatenate([[0], np.cumsum(leaves)]),
            children=np.empty((total - trees, 2), np.int32),
            scores=np.empty(total - trees, np.float32),
            vectors=np.empty((2 * total - trees, schema.settings.width), np.float32),
            labels=np.empty(2 * total - trees, self.class_array.dtype) if schema.classes else None,
            tags=np.empty(total, self.tag_array.dtype) if schema.tags else None,
            n_components=np.empty(trees, np.int64),
            calibrated=schema.settings.loss.gives_probabilities,
            inputs=inputs,
        )

    def _fill(self, forest: Forest, trees: Array, run: Pass) -> None:
        """Decodes some of the inputs, and writes their trees to their places in the forest."""
        batch = self.schema.batch([forest.inputs[tree] for tree in trees.tolist()])
        merges, labels, tags = self.schema.network.decode(run, run.backend.put(batch))
        leaves, first_leaf = np.diff(batch.leaf_offsets), forest.offsets[trees]
        leaf_owner, merge_owner = batch.tree_of_leaf, np.repeat(np.arange(len(trees)), leaves - 1)
        leaf = np.arange(batch.n_leaves) - batch.leaf_offsets[leaf_owner]
        merge = np.arange(batch.n_merges) - batch.leaf_offsets[merge_owner] + merge_owner
        node = np.concatenate([leaf, leaves[merge_owner] + merge])
        merge_rows = merge + (first_leaf - trees)[merge_owner]
        node_rows = node + (2 * first_leaf - trees)[np.concatenate([leaf_owner, merge_owner])]

        scores = to_numpy(merges.scores)
        joins = np.bincount(merge_owner[np.isneginf(scores)], minlength=len(trees))
        forest.n_components[trees] = 1 + joins
        forest.scores[merge_rows] = sigmoid(scores) if forest.calibrated else scores
        forest.children[merge_rows] = node[to_numpy(merges.children)]
        forest.vectors[node_rows] = to_numpy(merges.vectors)
        if forest.labels is not None:
            forest.labels[node_rows] = self.class_array[to_numpy(labels)]
        if forest.tags is not None:
            forest.tags[leaf + first_leaf[leaf_owner]] = self.tag_array[to_numpy(tags)]

    @cached_property
    def class_array(self) -> Array:
        return _label_array(self.schema.classes)

    @cached_property
    def tag_array(self) -> Array:
        return _label_array(self.schema.tags)


def _label_array(labels: list[Label]) -> Array:
    return np.array(labels, np.int64 if all(type(label) is int for label in labels) else object)
