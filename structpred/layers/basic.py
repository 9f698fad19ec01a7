"""The pass, the base class of layers, and the common layers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from structpred.backend import Array, Backend, namespace
from structpred_kernels.records import Recurrence

from .weights import Parameter, Weights

Backward: TypeAlias = Callable[..., Any]
Activation: TypeAlias = Literal["linear", "relu", "tanh", "sigmoid"]


@dataclass
class Pass:
    """One run of a network. It trains if it has `gradients`, and drops out if it has a `seed`."""

    backend: Backend
    weights: Weights
    gradients: Weights | None = None
    seed: Sequence[int] | None = None

    @property
    def xp(self) -> Any:
        return self.backend.xp

    @cached_property
    def random(self) -> Any:
        return self.xp.random.default_rng(
            int(np.random.SeedSequence(self.seed).generate_state(1)[0])
        )

    def gradient(self, name: str) -> Array:
        assert self.gradients is not None, "this pass does not train"
        return self.gradients[name]

    def add_gradient(self, name: str, value: Array) -> None:
        self.gradient(name)[...] += value


class Layer(ABC):
    def parameters(self) -> dict[str, Parameter]:
        """By default, those of the layers among its attributes, alone or in lists."""
        parts = [p for v in vars(self).values() for p in (v if isinstance(v, list) else [v])]
        return parameters_of(*(part for part in parts if isinstance(part, Layer)))

    @abstractmethod
    def forward(self, run: Pass, /, *inputs: Any, **options: Any) -> tuple[Any, Backward]: ...

    def __call__(self, run: Pass, *inputs: Any) -> tuple[Any, Backward]:
        output, backward = self.forward(run, *inputs)
        # Prediction lets go of the closure, and with it of every intermediate array.
        return output, _no_backward if run.gradients is None else backward


def _no_backward(*gradients: Array) -> None:
    raise RuntimeError("this pass does not train")


def parameters_of(*layers: Layer) -> dict[str, Parameter]:
    return {name: value for layer in layers for name, value in layer.parameters().items()}


@dataclass(frozen=True)
class Dense(Layer):
    name: str
    inputs: int
    outputs: int
    activation: Activation = "linear"
    scale: float = 1.0  # of the first weights

    def parameters(self) -> dict[str, Parameter]:
        deviation = self.scale / math.sqrt(max(self.inputs, 1))
        return {
            f"{self.name}.weight": Parameter((self.inputs, self.outputs), deviation),
            f"{self.name}.bias": Parameter((self.outputs,)),
        }

    def forward(self, run: Pass, x: Array) -> tuple[Array, Backward]:
        weight = run.weights[f"{self.name}.weight"]
        y = x @ weight
        y += run.weights[f"{self.name}.bias"]
        if self.activation == "relu":
            run.xp.maximum(y, 0, out=y)
        elif self.activation == "tanh":
            run.xp.tanh(y, out=y)
        elif self.activation == "sigmoid":
            y = sigmoid(y)

        def backward(dy: Array, propagate: bool = True) -> Array:
            if self.activation == "relu":
                dy = dy * (y > 0)
            elif self.activation != "linear":
                dy = dy * (1 - y * y if self.activation == "tanh" else y - y * y)
            run.add_gradient(f"{self.name}.weight", x.T @ dy)
            run.add_gradient(f"{self.name}.bias", dy.sum(axis=0))
            return dy @ weight.T if propagate else None

        return y, backward


@dataclass(frozen=True)
class Lookup(Layer):
    """The sum of the table's rows that each row of `ids` names."""

    name: str
    rows: int
    width: int
    scale: float = 0.1

    def parameters(self) -> dict[str, Parameter]:
        return {self.name: Parameter((self.rows, self.width), self.scale)}

    def forward(self, run: Pass, ids: Array) -> tuple[Array, Backward]:
        backend, rows = run.backend, ids.ravel()
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.rows:
            raise IndexError(f"{self.name} has rows 0 to {self.rows - 1}")
        owners = run.xp.arange(len(rows), dtype=np.int32) // (1 if ids.ndim == 1 else ids.shape[1])
        y = backend.add_rows(
            backend.zeros(len(ids), self.width), owners, run.weights[self.name], rows
        )

        def backward(dy: Array) -> None:
            backend.add_rows(run.gradient(self.name), rows, dy, owners)

        return y, backward


@dataclass(frozen=True)
class Dropout(Layer):
    rate: float

    def forward(self, run: Pass, x: Array) -> tuple[Array, Backward]:
        if run.seed is None or not self.rate:
            return x, lambda dy: dy
        mask = (run.random.random(x.shape, np.float32) >= self.rate) * np.float32(
            1 / (1 - self.rate)
        )
        return x * mask, lambda dy: dy * mask


class BiLSTM(Layer):
    """Reads the sequences that `offsets` bound both ways. The forward outputs come first."""

    def __init__(self, name: str, inputs: int, units: int) -> None:
        self.units, self.recurrent = units, f"{name}.recurrent"
        self.gates = Dense(name, inputs, 8 * units)

    def parameters(self) -> dict[str, Parameter]:
        recurrent = Parameter((2, self.units, 4 * self.units), 0.6 / math.sqrt(self.units))
        return {**super().parameters(), self.recurrent: recurrent}

    def forward(self, run: Pass, x: Array, offsets: Array) -> tuple[Array, Backward]:
        xp, backend, steps, units = run.xp, run.backend, len(x), self.units
        gates, back_gates = self.gates(run, x)
        lstm = Recurrence(
            offsets,
            xp.argsort(offsets[:-1] - offsets[1:]).astype(np.int32),
            gates.reshape(steps, 2, 4, units),
            backend.floats(steps, 2, units),
            backend.floats(steps, 2, units),
            units,
        )
        recurrent = run.weights[self.recurrent]
        backend.kernels.lstm_forward(lstm, recurrent)

        def backward(dy: Array) -> Array:
            d_gates = xp.empty_like(lstm.gates)
            transposed = xp.ascontiguousarray(recurrent.transpose(0, 2, 1))
            dy = xp.ascontiguousarray(dy).reshape(steps, 2, units)
            backend.kernels.lstm_backward(lstm, transposed, dy, d_gates)
            d_gates = d_gates.reshape(steps, 2, 4 * units)
            forwards, backwards = lstm.outputs[:-1, 0].copy(), lstm.outputs[1:, 1].copy()
            forwards[offsets[1:-1] - 1] = backwards[offsets[1:-1] - 1] = 0
            run.gradient(self.recurrent)[0] += forwards.T @ d_gates[1:, 0]
            run.gradient(self.recurrent)[1] += backwards.T @ d_gates[:-1, 1]
            return back_gates(d_gates.reshape(steps, 8 * units))

        return lstm.outputs.reshape(steps, 2 * units), backward


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * namespace(x).tanh(0.5 * x)


def log_softmax(logits: Array) -> Array:
    xp = namespace(logits)
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def cross_entropy(logits: Array, targets: Array, weights: Array = None) -> tuple[float, Array]:
    """The summed loss and its gradient. A target of -1 counts for nothing."""
    xp = namespace(logits)
    weights = ((targets >= 0) * (1 if weights is None else weights)).astype(np.float32)
    chosen = xp.arange(len(targets)), xp.maximum(targets, 0)
    log_probabilities = log_softmax(logits)
    # The floor keeps subnormal numbers, which are slow, out of the matrix products that follow.
    gradient = xp.exp(xp.maximum(log_probabilities, -30))
    gradient[chosen] -= 1
    gradient *= weights[:, None]
    return -float((weights * log_probabilities[chosen]).sum(dtype=np.float64)), gradient
