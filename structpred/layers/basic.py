"""The common layers."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from structpred.backend import Array, backend_of, namespace
from structpred_kernels.records import DROPOUT_STEPS, LINEAR, RELU, SIGMOID, TANH, Recurrence

from .base import Backward, Layer, Pass
from .weights import Parameter, Weights

Activation: TypeAlias = Literal["linear", "relu", "tanh", "sigmoid"]
ACTIVATION_CODES = {"linear": LINEAR, "relu": RELU, "tanh": TANH, "sigmoid": SIGMOID}


@dataclass(frozen=True)
class Dense(Layer):
    """`activation(x @ weight + bias)`, from [rows, inputs] to [rows, outputs].

    `backward(dy, propagate=False)` skips the gradient of `x`, and returns None.

    Attributes:
        name: Its weights are `name.weight` and `name.bias`.
        inputs: The width of `x`.
        outputs: The width of the result.
        activation: "linear", "relu", "tanh" or "sigmoid".
        scale: Multiplies the first weights.
    """

    name: str
    inputs: int
    outputs: int
    activation: Activation = "linear"
    scale: float = 1.0

    def parameters(self) -> dict[str, Parameter]:
        deviation = self.scale / math.sqrt(max(self.inputs, 1))
        return {
            f"{self.name}.weight": Parameter((self.inputs, self.outputs), deviation),
            f"{self.name}.bias": Parameter((self.outputs,)),
        }

    def arrays(self, run: Pass) -> tuple[Array, Array]:
        """Its weight [inputs, outputs] and its bias [outputs] in a `run`."""
        return run.weights[f"{self.name}.weight"], run.weights[f"{self.name}.bias"]

    def place_in(self, weights: Weights) -> tuple[int, ...]:
        """For kernels: its arrays' starts in the flat `weights`, its shape and its activation."""
        starts = (weights.starts[f"{self.name}.{part}"] for part in ("weight", "bias"))
        return *starts, self.inputs, self.outputs, ACTIVATION_CODES[self.activation]

    def forward(self, run: Pass, x: Array) -> tuple[Array, Backward]:
        xp, kernels, activation = run.xp, run.backend.kernels, ACTIVATION_CODES[self.activation]
        weight, bias = self.arrays(run)
        rows = x if x.ndim == 2 else x.reshape(-1, x.shape[-1])
        quantized = run.quantized(f"{self.name}.weight")
        y = run.backend.product(rows, weight, bias, activation, quantized)

        def backward(dy: Array, propagate: bool = True) -> Array:
            dy = xp.ascontiguousarray(dy, np.float32)
            d_sums = dy if activation == LINEAR else xp.empty_like(dy)
            kernels.add_bias_backward(y, dy, activation, d_sums, run.gradient(f"{self.name}.bias"))
            run.add_gradient(f"{self.name}.weight", x.T @ d_sums)
            return d_sums @ weight.T if propagate else None

        return y if x.ndim == 2 else y.reshape(*x.shape[:-1], -1), backward


@dataclass(frozen=True)
class Lookup(Layer):
    """The sum of the table's rows that each row of `ids` names: [any] or [any, k] to [any, width].

    An id outside the table is an `IndexError`. On a GPU it gives NaN, since a check would make
    the host wait.

    Attributes:
        name: That of the table among the weights.
        rows: The number of ids.
        width: The length of each row.
        scale: The standard deviation of the first weights.
    """

    name: str
    rows: int
    width: int
    scale: float = 0.1

    def parameters(self) -> dict[str, Parameter]:
        return {self.name: Parameter((self.rows, self.width), self.scale)}

    def forward(self, run: Pass, ids: Array) -> tuple[Array, Backward]:
        backend, rows, owners = run.backend, ids.ravel(), None
        if backend.name == "cpu" and len(rows) and not 0 <= rows.min() <= rows.max() < self.rows:
            raise IndexError(f"{self.name} has rows 0 to {self.rows - 1}")
        if ids.ndim > 1:
            owners = run.xp.arange(len(rows), dtype=np.int32) // ids.shape[1]
        y = backend.add_rows(
            backend.zeros(len(ids), self.width), owners, run.weights[self.name], rows
        )

        def backward(dy: Array) -> None:
            backend.add_rows(run.gradient(self.name), rows, dy, owners)

        return y, backward


@dataclass(frozen=True)
class Dropout(Layer):
    """In a pass with a seed, zeroes the share `rate` of an array and scales up the rest."""

    rate: float

    def forward(self, run: Pass, x: Array) -> tuple[Array, Backward]:
        if run.seed is None or not self.rate:
            return x, lambda dy: dy
        key, dropped, shape = run.next_key(), int(self.rate * DROPOUT_STEPS), x.shape

        def masked(values: Array) -> Array:
            flat = run.xp.ascontiguousarray(values, np.float32).reshape(-1)
            out = run.xp.empty_like(flat)
            run.backend.kernels.dropout(flat, out, key, dropped)
            return out.reshape(shape)

        return masked(x), masked


class BiLSTM(Layer):
    """Reads sequences both ways.

    It takes `x` [steps, inputs] and `offsets` [sequences + 1], where each sequence begins. It
    gives [steps, 2 * units], with the forward outputs first.

    Args:
        name: Begins the names of its weights.
        inputs: The width of `x`.
        units: The width of the state in each direction.
    """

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
        backend.kernels.lstm_forward(lstm, recurrent, run.quantized(self.recurrent))

        def backward(dy: Array) -> Array:
            d_gates = xp.empty_like(lstm.gates)
            transposed = xp.ascontiguousarray(recurrent.transpose(0, 2, 1))
            dy = xp.ascontiguousarray(dy).reshape(steps, 2, units)
            backend.kernels.lstm_backward(lstm, transposed, dy, d_gates)
            d_gates = d_gates.reshape(steps, 2, 4 * units)
            forwards, backwards = lstm.outputs[:-1, 0].copy(), lstm.outputs[1:, 1].copy()
            lasts = offsets[1:-1] - 1
            forwards[lasts] = backwards[lasts] = 0
            run.gradient(self.recurrent)[0] += forwards.T @ d_gates[1:, 0]
            run.gradient(self.recurrent)[1] += backwards.T @ d_gates[:-1, 1]
            return back_gates(d_gates.reshape(steps, 8 * units))

        return lstm.outputs.reshape(steps, 2 * units), backward


def sigmoid(x: Array) -> Array:
    """The logistic function of each element of `x`."""
    return 0.5 + 0.5 * namespace(x).tanh(0.5 * x)


def log_softmax(logits: Array) -> Array:
    """Log probabilities from `logits`, along the last axis."""
    xp = namespace(logits)
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def cross_entropy(logits: Array, targets: Array, weights: Array = None) -> tuple[float, Array]:
    """As `cross_entropy_by_row` of `logits`, `targets` and `weights`, with the losses summed.

    On a GPU, the host waits for that sum.
    """
    losses, gradient = cross_entropy_by_row(logits, targets, weights)
    return float(losses.sum(dtype=np.float64)), gradient


def cross_entropy_by_row(
    logits: Array, targets: Array, weights: Array = None
) -> tuple[Array, Array]:
    """The softmax loss.

    Args:
        logits: [rows, classes].
        targets: [rows]: the right classes. A row with -1 counts for nothing.
        weights: [rows], or one number for all; by default, 1.

    Returns:
        Each row's loss [rows], and the gradient of their sum [rows, classes].
    """
    backend = backend_of(logits)
    xp, losses, gradient = backend.xp, backend.floats(len(logits)), backend.floats(*logits.shape)
    if getattr(weights, "shape", None) != losses.shape:
        weights = xp.full(len(logits), 1 if weights is None else weights, np.float32)
    logits, weights = (xp.ascontiguousarray(array, np.float32) for array in (logits, weights))
    targets = xp.ascontiguousarray(targets, np.int32)
    backend.kernels.cross_entropy(logits, targets, weights, losses, gradient)
    return losses, gradient
