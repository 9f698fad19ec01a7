"""Layers as forward/backward pairs, on NumPy or CuPy.

`y, backward = layer(run, x)` computes the output. `backward(dy)` adds the weights' gradients
to `run.gradients` and returns the gradient of `x`. Neither changes its argument.
"""

from .basic import (
    Backward,
    BiLSTM,
    Dense,
    Dropout,
    Layer,
    Lookup,
    Pass,
    cross_entropy,
    log_softmax,
    parameters_of,
    sigmoid,
)
from .weights import Parameter, Weights

__all__ = [
    "Backward",
    "BiLSTM",
    "Dense",
    "Dropout",
    "Layer",
    "Lookup",
    "Parameter",
    "Pass",
    "Weights",
    "cross_entropy",
    "log_softmax",
    "parameters_of",
    "sigmoid",
]
