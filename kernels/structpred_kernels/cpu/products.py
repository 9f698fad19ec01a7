"""Products with a matrix of weights, in floats or, twice as fast, in 16-bit integers."""

from typing import Any

import numpy as np

from ..jit import allocating_kernel, kernel
from ..matrix import Matrix
from ..records import Floats
from .tiles import HAS_INSTRUCTION, PANEL, tile_of

_LARGEST_INPUT = 2**13
_BLOCK = 24  # rows that use a panel of weights while it is in the nearest cache
_six_rows, _two_rows, _one_row = map(tile_of, (6, 2, 1))


def quantized(values: Floats) -> Matrix:
    """The matrix with its weights rounded to integers, where this processor gains by that.

    Each column gets the finest scale at which no sum of products can overflow 32 bits.
    """
    rows, columns = values.shape
    if not HAS_INSTRUCTION or not 32 <= rows <= 4096 or columns % 32:
        return Matrix(values)
    sizes, room = np.abs(values), (2**31 - 1) // _LARGEST_INPUT - rows
    scales = np.maximum(sizes.sum(axis=0) / room, sizes.max(axis=0) / 32_000).clip(1e-30)
    integers = np.zeros((rows + rows % 2, columns), np.int16)
    integers[:rows] = np.rint(values / scales)
    panels = integers.reshape(-1, 2, columns // PANEL, PANEL).transpose(2, 0, 3, 1)
    return Matrix(values, _aligned(panels), scales)


def _aligned(array: Any) -> Any:
    """A copy that begins a cache line, so that no vector straddles two."""
    room = np.empty(array.size + 32, array.dtype)
    start = -room.ctypes.data % 64 // array.itemsize
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


@kernel
def _round_rows(x: Floats, integers: Any, scales: Floats) -> None:
    for row in range(len(x)):
        values, out, bits = x[row], integers[row], np.int32(0)
        for k in range(len(values)):  # sizes compare as their bits do, and integers vectorize
            bits = max(bits, np.int32(np.float32(values[k]).view(np.int32) & 0x7FFFFFFF))
        largest = np.int32(bits).view(np.float32)
        scales[row] = largest / np.float32(_LARGEST_INPUT)
        factor = np.float32(_LARGEST_INPUT) / max(largest, np.float32(1e-30))
        for k in range(len(values)):
            out[k] = np.int32(np.rint(values[k] * factor))


@kernel
def _multiply_block(integers: Any, scales: Floats, matrix: Matrix, out: Floats) -> None:
    for number in range(len(matrix.panels)):
        panel, column, row = matrix.panels[number], number * PANEL, 0
        while row < len(out):
            x, left = integers[row:], len(out) - row
            if left >= 6:
                _six_rows(x, panel, scales[row:], matrix.scales, out[row:], column)
            elif left >= 2:
                _two_rows(x, panel, scales[row:], matrix.scales, out[row:], column)
            else:
                _one_row(x, panel, scales[row:], matrix.scales, out[row:], column)
            row += 6 if left >= 6 else 2


@allocating_kernel
def multiply(x: Floats, matrix: Matrix, out: Floats) -> None:
    """out = x @ matrix, for contiguous `x` [m, k] and `out` [m, n]."""
    if not len(matrix.panels):
        np.dot(x, matrix.values, out)
        return
    integers = np.zeros((_BLOCK, 2 * matrix.panels.shape[1]), np.int16)
    scales = np.empty(_BLOCK, np.float32)
    for start in range(0, len(x), _BLOCK):
        _round_rows(x[start : start + _BLOCK], integers, scales)
        _multiply_block(integers, scales, matrix, out[start : start + _BLOCK])
