"""A stand-in for CuPy over NumPy that is as strict: host and device arrays do not mix."""

from types import SimpleNamespace

import numpy as np

from .raw_module import RawModule

__all__ = ["RawModule"]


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


def on_device(function):
    return lambda *args, **options: to_device(function(*to_host(args), **to_host(options)))


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, array):
        self._array = array

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack__(self, **options):
        raise BufferError("this array is on the device")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        return on_device(getattr(ufunc, method))(*args, **options)

    def __array_function__(self, function, types, args, options):
        return on_device(function)(*args, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._array, name)
        if name in ("item", "tolist", "shape"):
            return value
        return on_device(value) if callable(value) else to_device(value)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._array.ctypes.data)

    def get(self):
        return self._array.copy()

    def __getitem__(self, index):
        return to_device(self._array[to_host(index, mixing=True)])

    def __setitem__(self, index, value):
        self._array[to_host(index, mixing=True)] = to_host(value)

    def __len__(self):
        return len(self._array)

    def __iter__(self):
        return map(to_device, self._array)

    def __bool__(self):
        return bool(self._array)

    def __int__(self):
        return int(self._array)

    def __float__(self):
        return float(self._array)


def asarray(value, dtype=None):
    copy = None if isinstance(value, ndarray) else True
    return ndarray(np.array(to_host(value, mixing=True), dtype, copy=copy))


def empty(shape, dtype=float):
    """Filled with values that do harm if they are read before they are written."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 2**30, dtype))


def empty_like(array):
    return empty(array.shape, array.dtype)


def repeat(array, repeats, axis=None):
    return on_device(np.repeat)(array, int(repeats), axis)


def _generator(seed):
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
