"""The innermost loop of a matrix product in 16-bit integers, written in LLVM's vector types.

x86 processors multiply twice as many 16-bit integers as floats in one instruction. No BLAS offers
that, and LLVM does not find it in a plain loop.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .simd import FEATURES

_INSTRUCTIONS = {8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}
_LANES = 16 if "+avx512bw" in FEATURES else 8

HAS_INSTRUCTION = "+avx2" in FEATURES
PANEL = 2 * _LANES  # the columns of a tile: two registers of sums for each of its rows

_SHORT, _INT, _FLOAT = ir.IntType(16), ir.IntType(32), ir.FloatType()


def _vector(element: Any, count: int = _LANES) -> Any:
    return ir.VectorType(element, count)


def _dot_pairs(builder: Any, a: Any, b: Any) -> Any:
    """Multiplies two vectors of 16-bit integers, and adds each two neighbors into 32 bits."""
    signature = ir.FunctionType(_vector(_INT), [a.type, b.type])
    function = cgutils.get_or_insert_function(builder.module, signature, _INSTRUCTIONS[_LANES])
    return builder.call(function, [a, b])


def _splat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(_vector(value.type)(None), value, _INT(0))
    return builder.shuffle_vector(vector, vector, _vector(_INT)(None))


def tile_of(height: int) -> Any:
    """A function for kernels, which fills `height` rows of `PANEL` columns of a product.

    It takes contiguous arrays that each begin at the tile: `x` [rows, k] and `panel`
    [k / 2, PANEL, 2] of int16, the scales of the rows and of the columns, and `out` [rows, n]
    with the tile's first column.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        x, panel, row_scales, column_scales, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], values, strict=False)
        )
        column, index = values[5], cgutils.intp_t
        pairs, stride = (builder.extract_value(a.shape, at) for a, at in ((panel, 0), (out, 1)))

        def at(array: Any, unit: Any, offset: Any, kind: Any) -> Any:
            start = builder.bitcast(array.data, unit.as_pointer())
            return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())

        def offset(major: Any, length: Any, minor: Any) -> Any:
            return builder.add(builder.mul(major, length), minor)

        shorts, floats, sides = _vector(_SHORT, 2 * _LANES), _vector(_FLOAT), (0, _LANES)
        sums = {
            (row, side): cgutils.alloca_once_value(builder, _vector(_INT)(None))
            for row in range(height)
            for side in sides
        }
        with cgutils.for_range(builder, pairs) as loop:
            places = {side: offset(loop.index, index(PANEL), index(side)) for side in sides}
            weights = {s: builder.load(at(panel, _INT, places[s], shorts), align=2) for s in sides}
            for row in range(height):
                pair = builder.load(
                    at(x, _INT, offset(index(row), pairs, loop.index), _INT), align=2
                )
                inputs = builder.bitcast(_splat(builder, pair), shorts)
                for side in sides:
                    product = _dot_pairs(builder, inputs, weights[side])
                    builder.store(
                        builder.add(builder.load(sums[row, side]), product), sums[row, side]
                    )
        for (row, side), total in sums.items():
            first = builder.add(column, index(side))
            scale = builder.fmul(
                _splat(builder, builder.load(at(row_scales, _FLOAT, index(row), _FLOAT))),
                builder.load(at(column_scales, _FLOAT, first, floats), align=4),
            )
            value = builder.fmul(builder.sitofp(builder.load(total), floats), scale)
            builder.store(
                value, at(out, _FLOAT, offset(index(row), stride, first), floats), align=4
            )

    def typed(_: Any, x: Any, panel: Any, rows: Any, columns: Any, out: Any, column: Any) -> Any:
        arrays = x, panel, rows, columns, out
        if all(array.layout == "C" for array in arrays):
            return types.void(*arrays, types.intp), generate
        return None

    return intrinsic(typed)
