"""Reading a caller's arrays, with errors that name the argument."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array, get_backend, is_on_gpu, namespace, to_numpy
from structpred.errors import StructpredError

LARGEST = 1e37  # differences of features must fit in float32
_VALUES_AT_A_TIME = 1 << 26


def as_array(value: Any, name: str) -> Array:
    """A NumPy or CuPy array of numbers, on the device where `value` is."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    try:
        if hasattr(value, "toarray"):
            value = value.toarray()
        elif hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            value = value.detach() if hasattr(value, "detach") else value
            value = (get_backend("cuda").xp if is_on_gpu(value) else np).from_dlpack(value)
        array = value if is_on_gpu(value) else np.asarray(value)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64, casting="unsafe")
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise StructpredError(f"{name} must be an array of numbers: {error}") from error


def as_integers(value: Any, name: str) -> NDArray[Any]:
    """A NumPy array of signed integers."""
    array: NDArray[Any] = to_numpy(as_array(value, name))
    if array.dtype.kind == "i":
        return array
    if array.dtype.kind == "f" and not (np.isfinite(array) & (array == np.rint(array))).all():
        raise StructpredError(f"{name} must be whole numbers")
    return array.astype(np.int64)


def as_table(value: Any, name: str) -> Array:
    """A 2-D array. On a GPU its values are left unchecked, since reading one means waiting."""
    table = as_array(value, name)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2:
        raise StructpredError(f"{name} must be a table of rows, not of shape {table.shape}")
    if not is_on_gpu(table):
        check_values(table, name)
    return table


def as_weights(value: Any, count: int, name: str, unit: str) -> NDArray[np.float64] | None:
    """`count` positive numbers, or None."""
    if value is None:
        return None
    array: NDArray[np.float64] = to_numpy(as_array(value, name)).astype(np.float64).ravel()
    check_rows(array, count, name, unit)
    if count and not 0 < array.min() <= array.max() < np.inf:
        raise StructpredError(f"{name} must be positive and finite")
    return array


def column_names(table: Any) -> tuple[str, ...] | None:
    """Those of a data frame, if all are text."""
    names = tuple(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def check_rows(array: Array, count: int, name: str, unit: str) -> None:
    if len(array) != count:
        raise StructpredError(f"{name} has {len(array)} rows, but there are {count} {unit}")


def check_values(table: Array, name: str) -> None:
    if table.size and not -LARGEST <= float(table.min()) <= float(table.max()) <= LARGEST:
        values = to_numpy(table)
        row, column = np.argwhere(~(np.abs(values, dtype=np.float64) <= LARGEST))[0]
        fault = "a value too large" if np.isfinite(values[row, column]) else "NaN or infinity"
        raise StructpredError(f"{name} has {fault} in row {row}, column {column}")


def are_values_good(tables: Sequence[Array]) -> bool:
    """Whether `check_values` would pass all these tables on a GPU, which is waited for once."""
    xp, ends = namespace(tables[0]), np.cumsum([table.size for table in tables])
    runs = np.split(np.arange(len(tables)), np.flatnonzero(np.diff(ends // _VALUES_AT_A_TIME)) + 1)
    peaks = [abs(xp.concatenate([tables[i].ravel() for i in run])).max() for run in runs]
    return float(xp.stack(peaks).max()) <= LARGEST


def stack(arrays: list[Array]) -> Array:
    """The rows of all `arrays`, on the GPU if any is there."""
    if len(arrays) < 2:
        return arrays[0] if arrays else np.empty((0, 0), np.float32)
    if set(map(type, arrays)) == {np.ndarray}:
        return np.concatenate(arrays)
    xp = namespace(next(filter(is_on_gpu, arrays), None))
    return xp.concatenate([xp.asarray(array) for array in arrays])
