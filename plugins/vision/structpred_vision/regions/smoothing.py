"""Gaussian smoothing and gradients, several times as fast as SciPy's."""

import math
from collections.abc import Sequence

import numpy as np

from .graph import Floats
from .loops import Array, compiled

_REACH = 2.5  # of a Gaussian, in standard deviations


def blur(values: Floats, sigmas: Sequence[float]) -> Floats:
    """Smooth an array, with a standard deviation for each axis. Its border is repeated."""
    for axis, sigma in enumerate(sigmas):
        radius = int(_REACH * sigma + 0.25)
        if not radius or values.shape[axis] == 1:
            continue
        weights = np.exp(-0.5 * (np.arange(radius + 1, dtype=np.float32) / np.float32(sigma)) ** 2)
        weights /= 2 * weights.sum() - 1
        values, out = np.ascontiguousarray(values, np.float32), np.empty(values.shape, np.float32)
        shape: tuple[int, ...] = math.prod(values.shape[:axis]), values.shape[axis], -1
        if axis == values.ndim - 1:
            padded, shape = np.empty(shape[1] + 2 * radius, np.float32), shape[:2]
            _blur_rows(values.reshape(shape), weights, padded, out.reshape(shape))
        else:
            _blur_across_rows(values.reshape(shape), weights, out.reshape(shape))
        values = out
    return values


def squared_gradient(values: Floats, spacing: Sequence[float]) -> Floats:
    """The squared length of the central differences of [planes, rows, columns], over `spacing`."""
    out = np.zeros(values.shape, np.float32)
    scales = 0.5 / np.array(spacing, np.float32)
    _add_squared_gradient(np.ascontiguousarray(values, np.float32), scales, out)
    return out


@compiled
def _add_both(before: Array, after: Array, weight: float, out: Array) -> None:
    for x in range(len(out)):
        out[x] += weight * (before[x] + after[x])


@compiled
def _blur_across_rows(values: Array, weights: Array, out: Array) -> None:
    last = values.shape[1] - 1
    for i in range(len(values)):
        for j in range(last + 1):
            row, total = values[i, j], out[i, j]
            for x in range(len(row)):
                total[x] = weights[0] * row[x]
            for k in range(1, len(weights)):
                _add_both(values[i, max(j - k, 0)], values[i, min(j + k, last)], weights[k], total)


@compiled
def _blur_rows(rows: Array, weights: Array, padded: Array, totals: Array) -> None:
    length, radius = rows.shape[1], len(weights) - 1
    middle = padded[radius:]
    for i in range(len(rows)):
        row, total = rows[i], totals[i]
        for x in range(radius):
            padded[x], middle[length + x] = row[0], row[-1]
        for x in range(length):
            middle[x], total[x] = row[x], weights[0] * row[x]
        for k in range(1, radius + 1):
            _add_both(padded[radius - k :], padded[radius + k :], weights[k], total)


@compiled
def _add_square(before: Array, after: Array, scale: float, out: Array) -> None:
    for x in range(len(out)):
        step = scale * (after[x] - before[x])
        out[x] += step * step


@compiled
def _add_squared_gradient(values: Array, scales: Array, out: Array) -> None:
    planes, rows, _ = values.shape
    for z in range(planes):
        for y in range(rows):
            row, total = values[z, y], out[z, y]
            _add_square(
                values[max(z - 1, 0), y], values[min(z + 1, planes - 1), y], scales[0], total
            )
            _add_square(values[z, max(y - 1, 0)], values[z, min(y + 1, rows - 1)], scales[1], total)
            _add_square(row, row[2:], scales[2], total[1:-1])
