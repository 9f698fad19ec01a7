"""Layers as forward/backward pairs, on NumPy or CuPy.

`y, backward = layer(run, x)` computes the output. `backward(dy)` adds the weights' gradients
to `run.gradients` and returns the gradient of `x`. Neither changes its argument.
"""

from .base import Backward, Layer, Pass, parameters_of
from .basic import (
    BiLSTM,
    Dense,
    Dropout,
    Lookup,
    cross_entropy,
    cross_entropy_by_row,
    log_softmax,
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
    "cross_entropy_by_row",
    "log_softmax",
    "parameters_of",
    "sigmoid",
]
