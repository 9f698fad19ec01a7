"""Holding gradients to finite differences."""

from collections.abc import Callable

import numpy as np

from ..backend import Device, get_backend, to_numpy
from ..layers import Pass
from ..weights import Weights

STEPS = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4)
DIRECTIONS = 4


def check_gradient(
    objective: Callable[[Pass], float],
    weights: Weights,
    device: Device = "cpu",
    tolerance: float = 0.02,
) -> None:
    """Checks, for each array of weights, the gradient that `objective` adds to its pass.

    The loss is followed along a few directions, in float32 and under one dropout mask. A step
    that changes a decoded tree proves nothing, so the best of several step sizes counts.
    """
    backend, random = get_backend(device), np.random.default_rng(0)
    start = to_numpy(weights.flat)

    def evaluate(flat: np.ndarray) -> tuple[float, Weights]:
        gradients = Weights.zeros(weights.shapes).to(backend)
        moved = Weights(weights.shapes, flat.astype(np.float32)).to(backend)
        return objective(Pass(backend, moved, gradients, seed=[0])), gradients

    loss, gradients = evaluate(start)
    rounding = 3e-7 * max(abs(loss), 1)
    for name, shape in weights.shapes.items():
        claimed, misses = to_numpy(gradients[name]).astype(np.float64), []
        size = np.linalg.norm(claimed)
        for _ in range(DIRECTIONS):
            # Partly along the gradient, so that the slope stands well above the rounding error.
            direction, noise = Weights.zeros(weights.shapes), random.standard_normal(shape)
            direction[name][...] = noise / np.linalg.norm(noise) + (claimed / size if size else 0)
            expected = float((claimed * direction[name]).sum())
            for step in STEPS:
                ahead, behind = (evaluate(start + s * direction.flat)[0] for s in (step, -step))
                measured = (ahead - behind) / (2 * step)
                if abs(measured - expected) <= tolerance * size + rounding / step:
                    break
            else:
                misses.append(f"{expected:.5g} against {measured:.5g}")
        # One direction may meet a jump of the loss at every step size.
        assert len(misses) <= 1, f"the gradient of {name} is off its finite differences: {misses}"
