"""A Numba type for one vector register of floats, on which arithmetic works as on a float.

LLVM vectorizes long loops well. A row of 32 numbers is over before its set-up has paid, so the
loops over rows step through `range(0, len(row), LANES)` with `load` and `store` instead.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CHOSEN = vars(config)["CPU_FEATURES"]
FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
LANES = 16 if "+avx512f" in FEATURES else 8

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


_LANES = _Lanes()


def _repeated(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, LANES)(None))


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Lets a function of two floats take lanes for either or both."""
    mixes = [(_LANES, _LANES), (_LANES, types.float32), (types.float32, _LANES)]
    type_callable(function)(lambda context: lambda a, b: _LANES if (a, b) in mixes else None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(v if v.type == _VECTOR else _repeated(builder, v) for v in values))

    for mix in mixes:
        lower_builtin(function, *mix)(lower)


for _operator in (operator.add, operator.iadd):
    _define(_operator, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FLAGS))
# As for Python's floats, a NaN in `a` is kept.
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, **options)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(row.data, [start]), _VECTOR.as_pointer())


def _access(context: Any, builder: Any, signature: Any, values: Any, whole: Any, part: Any) -> None:
    """Emits `whole(pointer)`, or `part(pointer, mask)` where the row ends among the lanes."""
    row = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = _pointer(context, builder, signature, values)
    left = builder.trunc(builder.sub(builder.extract_value(row.shape, 0), start), _INT)
    with builder.if_else(builder.icmp_signed(">=", left, _INT(LANES)), likely=True) as branches:
        with branches[0]:
            whole(pointer)
        with branches[1]:
            places = ir.VectorType(_INT, LANES)(list(range(LANES)))
            part(pointer, builder.icmp_signed("<", places, _repeated(builder, left)))


def _is_row(kind: Any) -> bool:
    return bool(kind.ndim == 1 and kind.layout == "C" and kind.dtype == types.float32)


def _load(typing: Any, row: Any, start: Any) -> Any:
    """The lanes from `row[start]` on, with zeros past the row's end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once(builder, _VECTOR)

        def whole(pointer: Any) -> None:
            builder.store(builder.load(pointer, align=4), result)

        def part(pointer: Any, mask: Any) -> None:
            name = f"llvm.masked.load.v{LANES}f32.p0"
            builder.store(_call(builder, name, _VECTOR, pointer, _INT(4), mask, _ZEROS), result)

        _access(context, builder, signature, values, whole, part)
        return builder.load(result)

    return (_LANES(row, start), emit) if _is_row(row) else None


def _store(typing: Any, row: Any, start: Any, lanes: Any) -> Any:
    """Writes lanes from `row[start]` on, as far as the row goes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def whole(pointer: Any) -> None:
            builder.store(values[2], pointer, align=4)

        def part(pointer: Any, mask: Any) -> None:
            name = f"llvm.masked.store.v{LANES}f32.p0"
            _call(builder, name, ir.VoidType(), values[2], pointer, _INT(4), mask)

        _access(context, builder, signature, values, whole, part)

    return (types.none(row, start, _LANES), emit) if _is_row(row) else None


def _load_whole(typing: Any, row: Any, start: Any) -> Any:
    """As `load`, for a row that is known to be long enough."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return (_LANES(row, start), emit) if _is_row(row) else None


def _store_whole(typing: Any, row: Any, start: Any, lanes: Any) -> Any:
    """As `store`, for a row that is known to be long enough."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return (types.none(row, start, _LANES), emit) if _is_row(row) else None


def _zeros(typing: Any) -> Any:
    """Lanes of zeros."""
    return _LANES(), lambda *_: _ZEROS


def _total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, start = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
        return _call(builder, name, start.type, start, values[0], fastmath=("reassoc",))

    return types.float32(_LANES), emit


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
load_whole: Any = intrinsic(_load_whole)
store_whole: Any = intrinsic(_store_whole)
zeros: Any = intrinsic(_zeros)
total: Any = intrinsic(_total)
