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
from structpred.structures.inputs import MAX_LEAVES, Input
from structpred.structures.tree import Forest
from structpred.threads import serial_loaded_blas

from .schema import Schema
from .unpacking import ForestBuilder


@dataclass
class Predictor:
    """A schema with its weights, which are copied to a device when it is first used."""

    schema: Schema
    weights: Weights
    _placed: dict[str, Weights] = field(default_factory=dict, init=False, repr=False)
    _integers: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.schema, Weights(self.weights.shapes, to_numpy(self.weights.flat)))

    def run_on(self, backend: Backend) -> Pass:
        """A pass that predicts on a device."""
        if backend.name not in self._placed:
            self._placed[backend.name] = self.weights.to(backend)
        quantizes = self.schema.settings.quantize and backend.name == "cpu"
        integers = self._integers if quantizes else None
        return Pass(backend, self._placed[backend.name], integers=integers)

    def predict(self, inputs: Sequence[Input], backend: Backend) -> Forest:
        """A tree for each input. They are decoded in chunks that suit the device's memory."""
        schema = self.schema
        schema.layout.check(inputs)
        builder = ForestBuilder(inputs, schema.settings, self.class_array, self.tag_array)
        run, is_on_cpu = self.run_on(backend), backend.name == "cpu"

        def decode(trees: Array) -> None:
            batch = schema.batch([inputs[tree] for tree in trees.tolist()])
            is_placed = (
                is_on_cpu and type(batch.features) is type(batch.edge_features) is np.ndarray
            )
            placed = batch if is_placed else backend.put(batch)
            builder.add(trees, batch, schema.network.decode(run, placed))

        alone, shared = self._chunks(inputs, backend) if inputs else ([], [])
        for trees in alone:
            decode(trees)
        if len(shared) == 1:
            with serial_loaded_blas():
                decode(shared[0])
        elif shared:
            backend.map(decode, shared)
        return builder.forest

    def _chunks(self, inputs: Sequence[Input], backend: Backend) -> tuple[list[Array], list[Array]]:
        """The chunks to decode from this thread, and those to share out among the cores.

        A large graph is the first kind, since it shares out its own work.
        """
        settings, is_chain = self.schema.settings, self.schema.layout.is_chain
        leaves = np.array([len(item) for item in inputs])
        edges = np.array([len(item.edges) for item in inputs])
        needed = settings.decoder.vectors_needed(leaves, edges)
        if len(inputs) == 1:
            only = [np.zeros(1, np.int64)]
            return ([], only) if is_chain else (only, [])
        # Chains of like length step through their recurrence and chart together.
        order, alone = np.argsort(-leaves * is_chain, kind="stable"), []
        if not is_chain:
            is_large = leaves > getattr(settings.decoder, "exact_leaves", MAX_LEAVES)
            alone, order = list(order[is_large, None]), order[~is_large]
        if not len(order):
            return alone, []
        needed = 4 * settings.width * needed
        return alone, split_by_cost(order, needed, backend.chunk_bytes(int(needed[order].sum())))

    @cached_property
    def class_array(self) -> Array:
        """The classes, by their numbers."""
        return _label_array(self.schema.classes)

    @cached_property
    def tag_array(self) -> Array:
        """The tags, by their numbers."""
        return _label_array(self.schema.tags)


def _label_array(labels: list[Label]) -> Array:
    return np.array(labels, np.int64 if all(type(label) is int for label in labels) else object)
