"""A stand-in for CuPy over NumPy that is as strict: host and device arrays do not mix.

It tells `counting` of each launch, wait and transfer that CuPy would make.
"""

from types import SimpleNamespace

import numpy as np

from . import counting
from .raw_module import RawModule

__all__ = ["RawModule"]

# CuPy waits for the device to learn the size of these results; bincount also checks for negatives.
SYNCS = {"bincount": 2} | dict.fromkeys(
    ("nonzero", "flatnonzero", "argwhere", "unique", "compress", "extract", "trim_zeros"), 1
)
IN_PLACE = {"fill", "put", "sort", "at", "copyto", "putmask", "fill_diagonal"}


def to_host(value, mixing=False):
    if isinstance(value, ndarray):
        return value._array
    if isinstance(value, np.ndarray) and not mixing:
        raise TypeError("Unsupported type numpy.ndarray in an operation on the device")
    if isinstance(value, tuple | list):
        return type(value)(to_host(item, mixing) for item in value)
    if isinstance(value, dict):
        return {key: to_host(item, mixing) for key, item in value.items()}
    return value


def to_device(value):
    if isinstance(value, tuple | list):
        return tuple(map(to_device, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def arrays_in(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in arrays_in(item)]
    return [np.asarray(value)] if isinstance(value, np.ndarray | np.generic) else []


def on_device(function, name=None):
    name = name or function.__name__

    def call(*args, **options):
        args, options = to_host(args), to_host(options)
        result = function(*args, **options)
        given = arrays_in([args, getattr(function, "__self__", None)])
        made = [
            array
            for array in arrays_in(result)
            if array.size
            and ("out" in options or not any(np.may_share_memory(array, old) for old in given))
        ]
        if made or name in IN_PLACE:
            counting.launch(name)
        for _ in range(SYNCS.get(name, name == "where" and len(args) == 1)):
            counting.sync(name)
        return to_device(result)

    return call


def index_on_host(index, sized_by_mask=True):
    """A mask is scanned for the size of the result, and an index from the host is uploaded."""
    for part in index if isinstance(index, tuple) else [index]:
        if isinstance(part, np.ndarray | list):
            counting.upload(np.asarray(to_host(part, mixing=True)).nbytes)
        if sized_by_mask and isinstance(part, ndarray | np.ndarray) and part.dtype == bool:
            counting.launch("mask"), counting.sync("mask")
    return to_host(index, mixing=True)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, array):
        self._array = array

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack__(self, **options):
        raise BufferError("this array is on the device")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        return on_device(
            getattr(ufunc, method), ufunc.__name__ if method == "__call__" else method
        )(*args, **options)

    def __array_function__(self, function, types, args, options):
        return on_device(function)(*args, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._array, name)
        if name == "shape":
            return value
        if name in ("item", "tolist"):
            return getattr(self.get(), name)
        return on_device(value) if callable(value) else to_device(value)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._array.ctypes.data)

    def get(self):
        counting.download(self._array.nbytes)
        return self._array.copy()

    def __getitem__(self, index):
        index = index_on_host(index)
        result = self._array[index]
        if isinstance(result, np.ndarray) and not np.may_share_memory(result, self._array):
            counting.launch("gather", result.size)
        return to_device(result)

    def __setitem__(self, index, value):
        index = index_on_host(index, isinstance(index, tuple) or not np.isscalar(value))
        value = to_host(value)
        target = self._array[index]
        # After `x[a:b] += y`, CuPy sees that the source is the target, and copies nothing.
        if target.__array_interface__ != getattr(value, "__array_interface__", None):
            counting.launch("assign", target.size)
        self._array[index] = value

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return map(to_device, self._array)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def asarray(value, dtype=None):
    if isinstance(value, ndarray):
        return on_device(np.asarray)(value, dtype)
    uploaded = np.array(to_host(value, mixing=True), dtype)
    counting.upload(uploaded.nbytes)
    return ndarray(uploaded)


def empty(shape, dtype=float):
    """Filled with values that do harm if they are read before they are written."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 2**30, dtype))


def empty_like(array):
    return empty(array.shape, array.dtype)


def repeat(array, repeats, axis=None):
    return on_device(np.repeat)(array, int(repeats), axis)


def _generator(seed):
    counting.launch("default_rng")
    generator = np.random.default_rng(seed)
    names = "random", "standard_normal", "integers"
    return SimpleNamespace(**{name: on_device(getattr(generator, name)) for name in names})


array = from_dlpack = asarray
random = SimpleNamespace(default_rng=_generator)
linalg = SimpleNamespace(norm=on_device(np.linalg.norm))
cuda = SimpleNamespace(Device=lambda: SimpleNamespace(mem_info=(1 << 30, 1 << 30)))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


def __getattr__(name):
    value = getattr(np, name)
    return on_device(value) if callable(value) and not isinstance(value, type) else value
