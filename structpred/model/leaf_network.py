"""From a batch's features to leaf vectors and edge context."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from structpred.backend import Array
from structpred.derivation import Activations
from structpred.layers import (
    Backward,
    BiLSTM,
    Dense,
    Dropout,
    Layer,
    Lookup,
    Parameter,
    Pass,
    Weights,
)
from structpred.layers.base import no_backward
from structpred.structures.batch import Batch, Layout
from structpred.threads import is_worth_sharing
from structpred_kernels.cpu.graph_layers import encode_graphs

from .graph_layers import EdgeContext, Neighborhoods, NeighborMixing, predicts_on_cpu
from .settings import Resolved

_PLACES: WeakKeyDictionary[Weights, Array] = WeakKeyDictionary()


class Stem(Layer):
    """Each leaf's features beside the sum of its look-ups."""

    def __init__(self, layout: Layout, ids: int, width: int, unknown_rate: float) -> None:
        self.ids, self.unknown_rate = ids, unknown_rate
        # Each column of look-ups has an "unknown" row of its own, after the rows of the ids.
        self.table = Lookup("lookups", ids + layout.lookups, width) if layout.lookups else None
        self.outputs = layout.features + (width if self.table else 0)

    def forward(self, run: Pass, batch: Batch) -> tuple[Array, Backward]:
        xp, ids = run.xp, batch.lookups
        if self.table is None:
            return batch.features, lambda dy: None
        # Dropout turns an id into 0, which is "unknown".
        kept = Dropout(self.unknown_rate)(run, ids)[0]
        unknown = (kept == 0) | (ids >= self.ids)
        ids = xp.where(unknown, self.ids + xp.arange(ids.shape[1], dtype=np.int32), ids)
        found, back_table = self.table(run, ids)
        given = batch.features.shape[1]
        y = xp.concatenate([batch.features, found], axis=1) if given else found
        return y, lambda dy: back_table(dy[:, given:])


class Mixing(Layer):
    """The layers that let each leaf see the others."""

    def __init__(self, inputs: int, settings: Resolved) -> None:
        hidden, depth = settings.hidden, settings.layers
        self.recurrent = settings.mixing == "recurrent"
        self.outputs = hidden if depth else inputs
        self.dropout = Dropout(settings.dropout)
        self.entry = (
            Dense("entry", inputs, hidden, "relu") if depth and not self.recurrent else None
        )
        self.layers: list[Layer] = [
            BiLSTM(f"mixing.{i}", hidden if i else inputs, hidden // 2)
            if self.recurrent
            else NeighborMixing(f"mixing.{i}", hidden, settings.dropout)
            for i in range(depth)
        ]

    def forward(self, run: Pass, x: Array, batch: Batch) -> tuple[Array, Backward]:
        steps: list[tuple[Any, ...]] = []
        if self.entry:
            around = Neighborhoods(run.backend, batch)
            steps = [(self.entry,), (self.dropout,), *((layer, around) for layer in self.layers)]
        elif self.recurrent:
            for layer in self.layers:
                steps += [(layer, batch.leaf_offsets), (self.dropout,)]
        backwards = []
        for step, *arguments in steps:
            x, back = step(run, x, *arguments)
            backwards.append(back)

        def backward(dy: Array) -> Array:
            for back in reversed(backwards):
                dy = back(dy)
            return dy

        return x, backward


class GapContext(Layer):
    """Context for a chain. Each gap, the two ends included, can open, split or close a span."""

    def __init__(self, inputs: int, layout: Layout, settings: Resolved) -> None:
        # After an LSTM, what has been read up to the gap from each side says all.
        halved = settings.mixing == "recurrent" and settings.layers > 0
        self.seen = inputs // 2 if halved else inputs
        self.roles = Dense(
            "gap", 2 * self.seen + layout.edge_features, 3 * settings.width, scale=0.5
        )

    def forward(self, run: Pass, x: Array, batch: Batch) -> tuple[tuple[Array, Array], Backward]:
        xp, backend, seen = run.xp, run.backend, self.seen
        before = xp.arange(len(x)) + batch.tree_of_leaf
        after, between = before + 1, before[batch.edges[:, 1]]
        gaps = backend.zeros(len(x) + batch.n_trees, self.roles.inputs)
        gaps[after, :seen], gaps[before, seen : 2 * seen] = x[:, :seen], x[:, -seen:]
        gaps[between, 2 * seen :] = batch.edge_features
        roles, back_roles = self.roles(run, gaps)
        roles = roles.reshape(3 * len(gaps), -1)
        splitting, outside = 3 * between + 1, xp.stack([3 * before, 3 * after + 2], axis=1)

        def backward(d_context: Array, d_outer: Array) -> Array:
            d_roles = xp.zeros_like(roles)
            d_roles[splitting], d_roles[outside] = d_context, d_outer
            d_gaps, dx = back_roles(d_roles.reshape(len(gaps), -1)), xp.zeros_like(x)
            dx[:, :seen] = d_gaps[after, :seen]
            dx[:, -seen:] += d_gaps[before, seen : 2 * seen]
            return dx

        return (roles.take(splitting, axis=0), roles.take(outside, axis=0)), backward


class NoContext(Layer):
    """The bias alone, as in the paper's Equation 7."""

    def __init__(self, inputs: int, layout: Layout, settings: Resolved) -> None:
        self.width = settings.width

    def parameters(self) -> dict[str, Parameter]:
        return {"bias": Parameter((self.width,))}

    def forward(self, run: Pass, x: Array, batch: Batch) -> tuple[tuple[Array, Array], Backward]:
        context = run.backend.zeros(len(batch.edges), self.width) + run.weights["bias"]

        def backward(d_context: Array, d_outer: Array) -> Array:
            run.add_gradient("bias", d_context.sum(axis=0))
            return run.xp.zeros_like(x)

        return (context, run.backend.zeros(len(x) * batch.is_chain, 2, self.width)), backward


class LeafNetwork(Layer):
    """Gives the activations, and the leaves' wider vectors from which tags are read."""

    def __init__(self, layout: Layout, ids: int, settings: Resolved) -> None:
        looked_up = not settings.layers and not layout.features  # Equation 2; otherwise 1
        width = settings.width if looked_up else settings.embedding
        self.stem = Stem(layout, ids, width, settings.lookup_dropout)
        self.dropout = Dropout(settings.input_dropout)
        self.mixing = Mixing(self.stem.outputs, settings)
        self.outputs = self.mixing.outputs
        self.leaf = (
            None if looked_up else Dense("leaf", self.outputs, settings.width, settings.activation)
        )
        kind = NoContext if not settings.context else GapContext if layout.is_chain else EdgeContext
        self.context = kind(self.outputs, layout, settings)

    @cached_property
    def _dense_layers(self) -> tuple[Dense, ...]:
        """Those that the kernel `encode_graphs` takes, or none if this is another network."""
        entry, context = self.mixing.entry, self.context
        if not (entry and self.leaf and isinstance(context, EdgeContext)):
            return ()
        layers = [layer for layer in self.mixing.layers if isinstance(layer, NeighborMixing)]
        mixing = [dense for layer in layers for dense in (layer.mix, layer.whole)]
        return entry, *mixing, self.leaf, context.ends, context.hidden, context.context

    def _in_one_call(self, run: Pass, x: Array, batch: Batch) -> tuple[Activations, Array]:
        weights, contiguous = run.weights, np.ascontiguousarray
        if weights not in _PLACES:
            _PLACES[weights] = np.array([dense.place_in(weights) for dense in self._dense_layers])
        leaves, context, wide = encode_graphs(
            weights.flat,
            _PLACES[weights],
            contiguous(x),
            batch.leaf_offsets,
            batch.tree_of_leaf,
            batch.sizes,
            contiguous(batch.edges),
            contiguous(batch.edge_features),
            batch.boundaries,
        )
        return Activations(leaves, context, np.empty((0, 2, leaves.shape[1]), np.float32)), wide

    def forward(self, run: Pass, batch: Batch) -> tuple[tuple[Activations, Array], Backward]:
        x, back_stem = self.stem(run, batch)
        is_fused = self._dense_layers and predicts_on_cpu(run) and run.integers is None
        if is_fused and not is_worth_sharing(len(x)):
            return self._in_one_call(run, x, batch), no_backward
        x, back_dropout = self.dropout(run, x)
        x, back_mixing = self.mixing(run, x, batch)
        leaves, back_leaf = self.leaf(run, x) if self.leaf else Dropout(0)(run, x)
        context, back_context = self.context(run, x, batch)

        def backward(gradient: Activations, d_wide: Array) -> None:
            dx = (
                back_context(gradient.context, gradient.outer) + back_leaf(gradient.leaves) + d_wide
            )
            back_stem(back_dropout(back_mixing(dx)))

        return (Activations(leaves, *context), x), backward
