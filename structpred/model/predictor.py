"""A network with its weights and all else that it learned: from inputs to a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from structpred.backend import Array, Backend, to_numpy
from structpred.layers import Pass, Weights
from structpred.structures.batch import split_by_cost
from structpred.structures.correct import Label
from structpred.structures.inputs import Input
from structpred.structures.tree import Forest

from .schema import Schema
from .unpacking import ForestBuilder


@dataclass
class Predictor:
    schema: Schema
    weights: Weights
    _placed: dict[str, Weights] = field(default_factory=dict, init=False, repr=False)
    _integers: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.schema, Weights(self.weights.shapes, to_numpy(self.weights.flat)))

    def run_on(self, backend: Backend) -> Pass:
        if backend.name not in self._placed:
            self._placed[backend.name] = self.weights.to(backend)
        quantizes = self.schema.settings.quantize and backend.name == "cpu"
        integers = self._integers if quantizes else None
        return Pass(backend, self._placed[backend.name], integers=integers)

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
