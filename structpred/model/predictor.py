"""A network with its weights and all else that it learned: from inputs to a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from structpred.backend import Array, Backend, to_numpy
from structpred.errors import StructpredError
from structpred.layers import Pass, Weights
from structpred.storage import State
from structpred.structures.batch import Batch, Layout, Scaling, pack, split_by_cost
from structpred.structures.correct import Label
from structpred.structures.inputs import MAX_LEAVES, Input
from structpred.structures.tree import Forest

from .network import TreeNetwork
from .settings import ModelSettings, Resolved
from .unpacking import ForestBuilder


@dataclass(frozen=True)
class Schema:
    """What the training data settles, before any weight is learned."""

    settings: Resolved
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
        made = settings.resolved(layout, state["grouped"])
        return cls(
            made, layout, scaling, *(state[k] for k in ("ids", "classes", "tags", "grouped"))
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
        builder = ForestBuilder(inputs, settings, self.class_array, self.tag_array)
        if not inputs:
            return builder.forest
        needed = 4 * settings.width * settings.decoder.vectors_needed(leaves, edges)
        # Chains of like length step through their recurrence and chart together.
        order = np.argsort(-leaves * schema.layout.is_chain, kind="stable")
        run = self.run_on(backend)

        def decode(trees: Array) -> None:
            batch = schema.batch([inputs[tree] for tree in trees.tolist()])
            builder.add(trees, batch, schema.network.decode(run, backend.put(batch)))

        backend.map(decode, split_by_cost(order, needed, backend.chunk_bytes(needed.sum())))
        return builder.forest

    @cached_property
    def class_array(self) -> Array:
        return _label_array(self.schema.classes)

    @cached_property
    def tag_array(self) -> Array:
        return _label_array(self.schema.tags)


def _label_array(labels: list[Label]) -> Array:
    return np.array(labels, np.int64 if all(type(label) is int for label in labels) else object)
