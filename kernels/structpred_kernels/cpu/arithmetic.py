"""Arithmetic on rows, and on floats and lanes alike."""

from typing import Any

from numpy import float32

from ..jit import helper
from ..records import Floats
from .simd import LANES, load, store

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)


@helper
def tanh(x: Any) -> Any:
    """Lambert's continued fraction to nine terms: within 1e-5, with no call to libm."""
    x = min(max(x, float32(-6.29)), float32(6.29))
    s = x * x
    above = (((s + float32(990)) * s + float32(135135)) * s + float32(4729725)) * s
    below = (((float32(45) * s + float32(13860)) * s + float32(945945)) * s + float32(16216200)) * s
    return x * (above + float32(34459425)) / (below + float32(34459425))


@helper
def squash(x: Any, gain: Any) -> Any:
    return ONE - gain + gain * tanh(gain * x)


@helper
def slope(p: Any, gain: Any) -> Any:
    """The derivative of `squash`, from its value."""
    centered = p - (ONE - gain)
    return gain * gain - centered * centered


@helper
def add_scaled(out: Floats, x: Floats, scale: Any) -> None:
    for d in range(0, len(out), LANES):
        store(out, d, load(out, d) + float32(scale) * load(x, d))


@helper
def add_product(out: Floats, x: Floats, matrix: Floats, column: int) -> None:
    """out += x @ matrix[:, column : column + len(out)], four rows to each pass over `out`."""
    whole = len(x) // 4 * 4
    for k in range(0, whole, 4):
        a, b = matrix[k, column:], matrix[k + 1, column:]
        c, e = matrix[k + 2, column:], matrix[k + 3, column:]
        xa, xb, xc, xe = x[k], x[k + 1], x[k + 2], x[k + 3]
        for d in range(len(out)):
            out[d] += xa * a[d] + xb * b[d] + xc * c[d] + xe * e[d]
    for k in range(whole, len(x)):
        add_scaled(out, matrix[k, column:], x[k])
