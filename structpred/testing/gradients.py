"""Holding gradients to finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from structpred.backend import Device, get_backend, to_numpy
from structpred.layers import Pass, Weights

STEPS = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4)
DIRECTIONS, POINTS = 3, 3


def check_gradient(
    objective: Callable[[Pass], float],
    weights: Weights,
    device: Device = "cpu",
    tolerance: float = 0.02,
) -> None:
    """Checks, for each array of weights, the gradient that `objective` adds to its pass.

    The loss is followed along a few directions, in float32 and under one dropout mask. A step
    over a kink, or one that changes a decoded tree, proves nothing. So the best of several step
    sizes counts, and an array that fails is tried again at a nearby point.

    Args:
        objective: Returns the loss under `run.weights`, and adds its gradient to the pass.
        weights: The point at which to check.
        device: Where to run it.
        tolerance: The error allowed in a slope, as a share of the norm of its array's gradient.
    """
    backend, random = get_backend(device), np.random.default_rng(0)

    def evaluate(flat: Any) -> tuple[float, Weights]:
        gradients = Weights.zeros(weights.shapes).to(backend)
        moved = Weights(weights.shapes, flat.astype(np.float32)).to(backend)
        return objective(Pass(backend, moved, gradients, seed=[0])), gradients

    def agrees(name: str, point: Any, loss: float, claimed: Any) -> bool:
        # Partly along the gradient, so that the slope stands well above the rounding error.
        direction, noise = Weights.zeros(weights.shapes), random.standard_normal(claimed.shape)
        size, rounding = np.linalg.norm(claimed), 3e-7 * max(abs(loss), 1)
        direction[name][...] = noise / np.linalg.norm(noise) + (claimed / size if size else 0)
        for step in STEPS:
            ahead, behind = (evaluate(point + s * direction.flat)[0] for s in (step, -step))
            error = (ahead - behind) / (2 * step) - (claimed * direction[name]).sum()
            if abs(error) <= tolerance * size + rounding / step:
                return True
        return False

    point, failing = to_numpy(weights.flat), list(weights.shapes)
    for _ in range(POINTS):
        loss, gradients = evaluate(point)
        claims = gradients.state(np.float64)
        failing = [
            name
            for name in failing
            if not all(agrees(name, point, loss, claims[name]) for _ in range(DIRECTIONS))
        ]
        if not failing:
            return
        point = point + random.normal(0, 0.02, len(point))
    raise AssertionError(
        f"the gradient of {', '.join(failing)} is off its finite differences. If it is a loss "
        "that is new, check the sign and scale of its derivatives against its value"
    )
