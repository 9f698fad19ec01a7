"""Array operations that NumPy does slowly."""

import numpy as np

from ..jit import kernel
from ..records import AdamStep, Floats, Ints
from .arithmetic import ONE, add_scaled


@kernel
def add_rows(out: Floats, targets: Ints, x: Floats, sources: Ints, scales: Floats) -> None:
    """out[targets[i]] += scales[i] * x[sources[i]]. An empty array stands for i, or for 1."""
    for i in range(max(len(targets), len(sources))):
        target, source = targets[i] if len(targets) else i, sources[i] if len(sources) else i
        add_scaled(out[target], x[source], scales[i] if len(scales) else ONE)


@kernel
def adam(weights: Floats, gradient: Floats, mean: Floats, square: Floats, step: AdamStep) -> None:
    tiny = np.float32(1e-18)  # keeps idle moments from decaying into slow subnormal numbers
    for i in range(len(weights)):
        g = gradient[i] * step.gradient_scale + tiny
        m = step.mean_decay * mean[i] + (ONE - step.mean_decay) * g
        v = step.square_decay * square[i] + (ONE - step.square_decay) * (g * g + tiny)
        mean[i], square[i] = m, v
        weights[i] = step.shrink * weights[i] - step.rate * m / np.sqrt(v)
