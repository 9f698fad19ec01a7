"""A network's weights: named views of one flat vector, which is what trainers see."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, Backend, to_numpy
from structpred.errors import StructpredError


class Parameter(NamedTuple):
    """The shape of an array of weights, and the standard deviation of its first values."""

    shape: tuple[int, ...]
    scale: float = 0.0


class Weights:
    """Arrays by name, as in `weights["label.bias"]`.

    Args:
        shapes: The shape of each array.
        flat: The float32 vector that they are views of, on either device.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], flat: Array) -> None:
        self.shapes, self.flat = dict(shapes), flat
        self._views, self.starts, start = {}, {}, 0
        for name, shape in shapes.items():
            self._views[name] = flat[start : start + math.prod(shape)].reshape(shape)
            self.starts[name], start = start, start + _padded(shape)

    @classmethod
    def zeros(cls, shapes: Mapping[str, tuple[int, ...]]) -> "Weights":
        """Zeros of these `shapes` on the CPU, such as gradients start from."""
        return cls(shapes, np.zeros(sum(map(_padded, shapes.values())), np.float32))

    @classmethod
    def initial(cls, parameters: Mapping[str, Parameter], seed: int) -> "Weights":
        """Normal random weights on the CPU, from a `seed`, for a layer's `parameters`."""
        weights = cls.zeros({name: parameter.shape for name, parameter in parameters.items()})
        random = np.random.default_rng(seed)
        for name, (shape, scale) in parameters.items():
            weights[name][...] = scale * random.standard_normal(shape, np.float32)
        return weights

    @classmethod
    def restore(cls, parameters: Mapping[str, Parameter], state: Mapping[str, Any]) -> "Weights":
        """Weights for a layer's `parameters` from a saved `state`, which need not be trusted.

        Raises:
            StructpredError: If an array is missing, surplus, of another shape or not finite.
        """
        for name, (shape, _) in parameters.items():
            array: Any = state.get(name)
            if getattr(array, "shape", None) != shape or not np.isfinite(array).all():
                raise StructpredError(
                    f"the weights {name!r} are missing or do not fit the settings"
                )
        if surplus := [name for name in state if name not in parameters]:
            raise StructpredError(
                f"the weights {surplus[0]!r} have no place in a network of these settings"
            )
        weights = cls.zeros({name: parameter.shape for name, parameter in parameters.items()})
        for name in parameters:
            weights[name][...] = state[name]
        return weights

    def state(self, dtype: Any = np.float32) -> dict[str, Any]:
        """NumPy copies in `dtype` by name, to save."""
        on_host = Weights(self.shapes, to_numpy(self.flat))
        return {name: on_host[name].astype(dtype) for name in self.shapes}

    def to(self, backend: Backend) -> "Weights":
        """These weights on a `backend`. They share their memory if they are there already."""
        return Weights(self.shapes, backend.put(self.flat))

    def __getitem__(self, name: str) -> Array:
        return self._views[name]

    def __contains__(self, name: str) -> bool:
        return name in self._views

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (self.shapes, self.flat)


def _padded(shape: tuple[int, ...]) -> int:
    return -(-math.prod(shape) // 16) * 16  # so that every view is aligned alike
