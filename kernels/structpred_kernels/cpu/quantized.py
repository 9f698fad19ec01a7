"""Matrix products in 16-bit integers: about as exact as in half precision, and faster than floats.

A row's result depends on that row alone, and is the same on every processor that takes this path.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import allocating_kernel, subroutine
from ..records import Floats
from .tiles import HAS_INSTRUCTION, PANEL, tile_of

_LARGEST_INPUT = 2**13
_BLOCK = 24  # rows that use a panel of weights while it is in the nearest cache
_six_rows, _two_rows, _one_row = map(tile_of, (6, 2, 1))


class Quantized(NamedTuple):
    """A matrix [k, n] of weights, rounded to integers."""

    panels: Any  # [n / PANEL, k / 2, PANEL, 2]
    scales: Floats  # [n]: what 1 stands for in each column

    def times(self, x: Floats) -> Floats:
        """`x` [m, k] times the matrix."""
        out = np.empty((len(x), len(self.scales)), np.float32)
        quantized_product(np.ascontiguousarray(x, np.float32), self, 0, out)
        return out


def quantize(values: Floats) -> Quantized | None:
    """A matrix in integers, or None where this processor or its shape gains nothing by that.

    A stack of matrices is laid side by side. Each column gets the finest scale at which no sum of
    products can overflow 32 bits.
    """
    rows, columns = values.shape[-2:]
    if not HAS_INSTRUCTION or not 32 <= rows <= 4096 or columns % 32:
        return None
    values = np.hstack(values) if values.ndim == 3 else values
    sizes, room = np.abs(values), (2**31 - 1) // _LARGEST_INPUT - rows
    scales = np.maximum(sizes.sum(axis=0) / room, sizes.max(axis=0) / 32_000).clip(1e-30)
    integers = np.zeros((rows + rows % 2, len(scales)), np.int16)
    integers[:rows] = np.rint(values / scales)
    panels = integers.reshape(-1, 2, len(scales) // PANEL, PANEL).transpose(2, 0, 3, 1)
    return Quantized(_aligned(panels), scales)


def _aligned(array: Any) -> Any:
    """A copy that begins a cache line, so that no vector straddles two."""
    room = np.empty(array.size + 32, array.dtype)
    start = -room.ctypes.data % 64 // array.itemsize
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


@subroutine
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


@subroutine
def _multiply_block(x: Any, scales: Floats, matrix: Quantized, first: int, out: Floats) -> None:
    column_scales = matrix.scales[first:]
    for column in range(0, out.shape[1], PANEL):
        panel, row = matrix.panels[(first + column) // PANEL], 0
        while row < len(out):
            left = len(out) - row
            if left >= 6:
                _six_rows(x[row:], panel, scales[row:], column_scales, out[row:], column)
            elif left >= 2:
                _two_rows(x[row:], panel, scales[row:], column_scales, out[row:], column)
            else:
                _one_row(x[row:], panel, scales[row:], column_scales, out[row:], column)
            row += 6 if left >= 6 else 2


@allocating_kernel
def quantized_product(x: Floats, matrix: Quantized, first: int, out: Floats) -> None:
    """out = x @ matrix[:, first : first + n], for contiguous `x` [m, k] and `out` [m, n]."""
    integers = np.zeros((_BLOCK, 2 * matrix.panels.shape[1]), np.int16)
    scales = np.empty(_BLOCK, np.float32)
    for start in range(0, len(x), _BLOCK):
        _round_rows(x[start : start + _BLOCK], integers, scales)
        _multiply_block(integers, scales, matrix, first, out[start : start + _BLOCK])
