"""The layers' arithmetic around their matrix products, each piece in one pass."""

from typing import Any

import numpy as np
from numpy import uint32

from ..jit import helper, kernel
from ..records import DROPOUT_STEPS, LINEAR, RELU, TANH, Floats, Ints
from .arithmetic import HALF, ONE, ZERO, slope, squash
from .simd import LANES, load, store


@helper
def activated(x: Any, activation: int) -> Any:
    if activation == LINEAR:
        return x
    if activation == RELU:
        return max(x, ZERO)
    return squash(x, ONE if activation == TANH else HALF)


@kernel
def add_bias(y: Floats, bias: Floats, activation: int) -> None:
    """y = activation(y + bias), for each row of `y`."""
    for i in range(len(y)):
        row = y[i]
        for d in range(0, len(row), LANES):
            store(row, d, activated(load(row, d) + load(bias, d), activation))


@kernel
def add_bias_backward(
    y: Floats, dy: Floats, activation: int, d_sums: Floats, d_bias: Floats
) -> None:
    """Writes the gradient before the activation, unless that is linear, and adds to `d_bias`."""
    gain = ONE if activation == TANH else HALF
    for i in range(len(y)):
        value, given, row = y[i], dy[i], d_sums[i]
        if activation == RELU:
            for d in range(len(row)):
                row[d] = given[d] * np.float32(value[d] > 0)
        elif activation != LINEAR:
            for d in range(0, len(row), LANES):
                store(row, d, load(given, d) * slope(load(value, d), gain))
        for d in range(0, len(row), LANES):
            store(d_bias, d, load(d_bias, d) + load(row, d))


@kernel
def dropout(x: Floats, out: Floats, key: int, dropped: int) -> None:
    """Zeroes `dropped` in `DROPOUT_STEPS` of the flat `x`, and scales up the rest.

    The mask is a hash of `key` and the place, so it needs no generator and is never stored.
    """
    scale = np.float32(DROPOUT_STEPS) / np.float32(DROPOUT_STEPS - dropped)
    low, high, least = uint32(key), uint32(key >> 32), uint32(dropped)
    for i in range(len(x)):
        bits = uint32(uint32(uint32(i) ^ low) * uint32(0x9E3779B1))
        bits = uint32(uint32(uint32(bits ^ (bits >> 16)) + high) * uint32(0x85EBCA6B))
        bits = uint32(uint32(bits ^ (bits >> 13)) * uint32(0xC2B2AE35))
        out[i] = x[i] * (scale if uint32(bits >> 8) >= least else ZERO)


@helper
def compare(a: Floats, b: Floats, features: Floats, out: Floats) -> None:
    """out = |a - b| beside a * b beside the features."""
    width = len(a)
    apart, product = out[:width], out[width : 2 * width]
    for d in range(0, width, LANES):
        u, v = load(a, d), load(b, d)
        store(apart, d, max(u - v, v - u))
        store(product, d, u * v)
    for d in range(0, len(features), LANES):
        store(out, 2 * width + d, load(features, d))


@kernel
def compare_ends(x: Floats, edges: Ints, features: Floats, out: Floats) -> None:
    """For each edge: |a - b|, a * b and its features, where a and b are its ends' rows of `x`."""
    for edge in range(len(edges)):
        compare(x[edges[edge, 0]], x[edges[edge, 1]], features[edge], out[edge])


@kernel
def compare_ends_backward(x: Floats, edges: Ints, d_out: Floats, dx: Floats) -> None:
    """Adds to `dx`."""
    width = x.shape[1]
    for edge in range(len(edges)):
        u, v = edges[edge, 0], edges[edge, 1]
        d_apart, d_product = d_out[edge], d_out[edge, width:]
        for own, other in ((u, v), (v, u)):
            a, b, out = x[own], x[other], dx[own]
            for d in range(width):
                sign = np.float32(a[d] > b[d]) - np.float32(a[d] < b[d])
                out[d] += d_product[d] * b[d] + d_apart[d] * sign


def cross_entropy(
    logits: Floats, targets: Ints, weights: Floats, losses: Floats, gradient: Floats
) -> None:
    """Each row's weighted loss and gradient. Array code, since NumPy's `exp` is vectorized."""
    weights, chosen = weights * (targets >= 0), (np.arange(len(targets)), np.maximum(targets, 0))
    np.subtract(logits, logits.max(axis=1, keepdims=True), out=gradient)
    shifted = gradient[chosen]
    # The floor keeps subnormal numbers, which are slow, out of the matrix products that follow.
    np.exp(np.maximum(gradient, -30, out=gradient), out=gradient)
    totals = gradient.sum(axis=1)
    losses[...] = weights * (np.log(totals) - shifted)
    gradient *= (weights / totals)[:, None]
    gradient[chosen] -= weights
