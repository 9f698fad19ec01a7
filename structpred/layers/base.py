"""The pass, and the base class of layers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from structpred.backend import Array, Backend
from structpred_kernels.cpu.quantized import Quantized, quantize

from .weights import Parameter, Weights

Backward: TypeAlias = Callable[..., Any]
"""Takes the gradient of a layer's output, and returns that of its input."""


@dataclass
class Pass:
    """One run of a network.

    Attributes:
        backend: The device.
        weights: The weights of all layers, by name.
        gradients: Where the weights' gradients are summed. None in prediction.
        seed: Seeds the dropout, which None turns off.
        integers: Where `quantized` keeps its matrices. With None, all products are in floats.
    """

    backend: Backend
    weights: Weights
    gradients: Weights | None = None
    seed: Sequence[int] | None = None
    integers: dict[str, Quantized | None] | None = None

    @property
    def xp(self) -> Any:
        """The device's array library, NumPy or CuPy."""
        return self.backend.xp

    @cached_property
    def random(self) -> Any:
        """A generator on the device. CuPy's is costly to make, so `Dropout` does without it."""
        return self.xp.random.default_rng(self.next_key())

    def next_key(self) -> int:
        """The next 63 random bits that follow from the seed."""
        return int(self._keys.random_raw()) >> 1

    @cached_property
    def _keys(self) -> np.random.BitGenerator:
        return np.random.PCG64(self.seed)

    def quantized(self, name: str) -> Quantized | None:
        """The weights called `name` in 16-bit integers, if this pass is to multiply by them so."""
        if self.integers is None:
            return None
        if name not in self.integers:
            self.integers[name] = quantize(self.weights[name])
        return self.integers[name]

    def gradient(self, name: str) -> Array:
        """The gradient of the weights called `name`, to add to in place."""
        assert self.gradients is not None, "this pass does not train"
        return self.gradients[name]

    def add_gradient(self, name: str, value: Array) -> None:
        """Adds `value` to the gradient of the weights called `name`, whose shape it has."""
        gradient = self.gradient(name)
        gradient += value


class Layer(ABC):
    """A differentiable function. It holds no weights, but names those that it needs."""

    def parameters(self) -> dict[str, Parameter]:
        """Its weights by name. By default, those of the layers among its attributes or in lists."""
        parts = [p for v in vars(self).values() for p in (v if isinstance(v, list) else [v])]
        return parameters_of(*(part for part in parts if isinstance(part, Layer)))

    @abstractmethod
    def forward(self, run: Pass, /, *inputs: Any, **options: Any) -> tuple[Any, Backward]:
        """Runs the layer.

        Args:
            run: The weights, and where their gradients go.
            *inputs: What this kind of layer takes; usually one array [rows, any].
            **options: Likewise.

        Returns:
            The output, and the function that takes its gradient back through the layer.
        """

    def __call__(self, run: Pass, *inputs: Any) -> tuple[Any, Backward]:
        """As `forward`, but in prediction the intermediate arrays are let go."""
        output, backward = self.forward(run, *inputs)
        return output, no_backward if run.gradients is None else backward


def no_backward(*gradients: Array) -> None:
    """Stands for the backward function of a pass that predicts."""
    raise RuntimeError("this pass does not train")


def parameters_of(*layers: Layer) -> dict[str, Parameter]:
    """The weights of several layers, by name."""
    return {name: value for layer in layers for name, value in layer.parameters().items()}
