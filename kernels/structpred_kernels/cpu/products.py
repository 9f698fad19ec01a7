"""Matrix products in which a row's result does not depend on the other rows.

BLAS rounds a row according to its place in the matrix. Equal leaves would then score differently
from batch to batch, and ties between them would break differently.
"""

from typing import Any

import numpy as np

from ..jit import allocating_helper, allocating_kernel, helper, index, subroutine
from ..records import Floats
from .layers import activated
from .simd import LANES, load, load_whole, store, zeros

STRIP = 2 * LANES  # the columns that are worked out together
BLOCK = 48  # the rows that stay in the cache while the strips go by


@allocating_helper
def in_strips(matrix: Floats, first: int, stop: int) -> Floats:
    """`matrix[:, first:stop]` as [strips, rows, STRIP], filled up with zeros."""
    strips = np.empty(((stop - first + STRIP - 1) // STRIP, len(matrix), STRIP), np.float32)
    _fill_strips(matrix, first, stop, strips)
    return strips


@subroutine
def _fill_strips(matrix: Floats, first: int, stop: int, strips: Floats) -> None:
    for k in range(len(matrix)):
        row = matrix[k, first:stop]
        for strip in range(len(strips)):
            for d in range(0, STRIP, LANES):
                store(strips[strip, k], d, load(row, strip * STRIP + d))


@helper
def add_row(sums: Any, factor: Any, row: Floats) -> Any:
    """`sums + factor * row`, for a row of a strip and two lanes of sums."""
    return sums[0] + factor * load_whole(row, 0), sums[1] + factor * load_whole(row, LANES)


@helper
def _finish(out: Floats, column: int, sums: Any, activation: int) -> None:
    store(out, column, activated(sums[0], activation))
    store(out, column + LANES, activated(sums[1], activation))


@subroutine
def multiply(x: Floats, strips: Floats, bias: Floats, activation: int, out: Floats) -> None:
    """out = activation(x @ matrix + bias), six rows at a time. An empty bias is zero."""
    last = len(x) - 1
    for number in range(len(strips)):
        strip, column = strips[number], number * STRIP
        start = (
            (load(bias, column), load(bias, column + LANES)) if len(bias) else (zeros(), zeros())
        )
        for i in range(0, len(x), 6):
            # Past the end, the last row is worked out again.
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            i4, i5 = min(i + 4, last), min(i + 5, last)
            x0, x1, x2, x3, x4, x5 = x[i], x[i1], x[i2], x[i3], x[i4], x[i5]
            a = b = c = d = e = f = start
            for k in range(len(strip)):
                row = strip[k]
                a, b, c = add_row(a, x0[k], row), add_row(b, x1[k], row), add_row(c, x2[k], row)
                d, e, f = add_row(d, x3[k], row), add_row(e, x4[k], row), add_row(f, x5[k], row)
            _finish(out[i], column, a, activation)
            _finish(out[i1], column, b, activation)
            _finish(out[i2], column, c, activation)
            _finish(out[i3], column, d, activation)
            _finish(out[i4], column, e, activation)
            _finish(out[i5], column, f, activation)


@allocating_kernel
def product(x: Floats, matrix: Floats, bias: Floats, activation: int, out: Floats) -> None:
    """out = activation(x @ matrix + bias). An empty bias is zero."""
    strips = in_strips(matrix, index(0), matrix.shape[1])
    for first in range(0, len(x), BLOCK):
        multiply(x[first : first + BLOCK], strips, bias, activation, out[first : first + BLOCK])
