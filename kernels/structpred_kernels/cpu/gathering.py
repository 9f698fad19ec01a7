"""Reading scattered rows of an array that is larger than the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..jit import helper, kernel, unsigned
from ..records import Floats, Ints
from .simd import LANES, load, store

AHEAD = 16  # about as many reads as memory serves at once


def _prefetch(typing: Any, row: Any, start: Any) -> Any:
    """Asks for the cache line of `row[start]`, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(row)(context, builder, values[0]).data
        place = builder.gep(data, [context.cast(builder, values[1], start, types.intp)])
        given = [builder.bitcast(place, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given
        )

    return types.none(row, start), emit


prefetch: Any = intrinsic(_prefetch)


@helper
def prefetch_row(row: Floats) -> None:
    for d in range(0, len(row), 16):
        prefetch(row, d)
    prefetch(row, len(row) - 1)


@kernel
def take_rows(x: Floats, rows: Ints, out: Floats) -> None:
    """out = x[rows]"""
    for i in range(len(rows)):
        prefetch_row(x[unsigned(rows[min(i + AHEAD, len(rows) - 1)])])
        for d in range(0, x.shape[1], LANES):
            store(out[i], d, load(x[unsigned(rows[i])], d))
