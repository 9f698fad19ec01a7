"""A device: its array library and its kernels."""

import functools
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from structpred_kernels.records import LINEAR

from .errors import SetupError, StructpredError, warn
from .threads import in_runs, parallel_map

__all__ = ["Array", "Backend", "Device", "cache_on_disk", "is_on_gpu", "namespace", "to_numpy"]

Array: TypeAlias = Any
"""An array of NumPy or CuPy."""
Device: TypeAlias = Literal["auto", "cpu", "cuda"]
"""The name of a device."""
T = TypeVar("T")
R = TypeVar("R")

_MOST_COLUMNS = 512  # BLAS is faster beyond
_NO_BIAS = np.empty(0, np.float32)


@dataclass(frozen=True)
class Backend:
    """A device, as `get_backend` gives it.

    Attributes:
        name: "cpu" or "cuda".
        xp: The array library, NumPy or CuPy.
        kernels: The built-in inner loops for this device.
    """

    name: Device
    xp: Any
    kernels: Any

    def put(self, value: T) -> T:
        """`value` on this device: an array, or those in nested tuples, lists and dicts."""
        moved: Any = value
        if type(value) is self.xp.ndarray:
            return value
        if isinstance(value, dict):
            moved = {key: self.put(item) for key, item in value.items()}
        elif isinstance(value, tuple | list):
            items = [self.put(item) for item in value]
            moved = getattr(value, "_make", type(value))(items)
        elif hasattr(value, "__dlpack__"):
            moved = to_numpy(value) if self.xp is np else self.xp.asarray(value)
        return moved  # type: ignore[no-any-return]

    def download(self, *arrays: Array) -> list[Any]:
        """`arrays` as NumPy's, in one transfer, so that the host waits for a GPU just once.

        Whatever is not on the GPU, None included, is passed through.
        """
        results = list(arrays)
        places = [place for place, array in enumerate(arrays) if is_on_gpu(array)]
        if not places:
            return results
        places.sort(key=lambda place: -arrays[place].itemsize)  # keeps each one aligned
        parts = [self.xp.ascontiguousarray(arrays[place]).reshape(-1) for place in places]
        packed, start = self.xp.concatenate([part.view(np.uint8) for part in parts]).get(), 0
        for place in places:
            array = arrays[place]
            results[place] = packed[start:][: array.nbytes].view(array.dtype).reshape(array.shape)
            start += array.nbytes
        return results

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`function` of each of `items`: on all cores, or for a GPU from the calling thread."""
        return parallel_map(function, items) if self.name == "cpu" else list(map(function, items))

    def zeros(self, *shape: int) -> Array:
        """Zeros of a `shape`, in float32."""
        return self.xp.zeros(shape, np.float32)

    def floats(self, *shape: int) -> Array:
        """A float32 array of a `shape`, whose values are yet to be written."""
        return self.xp.empty(shape, np.float32)

    def ints(self, *shape: int) -> Array:
        """An int32 array of a `shape`, whose values are yet to be written."""
        return self.xp.empty(shape, np.int32)

    def add_rows(
        self, out: Array, targets: Array, x: Array, sources: Array = None, scales: Array = None
    ) -> Array:
        """`out[targets] += scales * x[sources]`, where targets may repeat. Indices are not checked.

        Args:
            out: [any, width], float32 and contiguous.
            targets: [count] rows of `out`; or None for each in turn, if there are `sources`.
            x: [any, width].
            sources: [count] rows of `x`; by default, each in turn.
            scales: [count]; by default, ones.

        Returns:
            `out`.
        """

        def packed(array: Array, dtype: Any) -> Array:
            return self.xp.empty(0, dtype) if array is None else contiguous(array, dtype)

        contiguous = self.xp.ascontiguousarray
        targets, sources = packed(targets, np.int32), packed(sources, np.int32)
        x, scales = contiguous(x, np.float32), packed(scales, np.float32)
        self.kernels.add_rows(out, targets, x, sources, scales)
        return out

    def product(
        self,
        x: Array,
        matrix: Array,
        bias: Array = None,
        activation: int = LINEAR,
        quantized: Any = None,
    ) -> Array:
        """`x @ matrix + bias` in float32, from [rows, k] and [k, columns].

        On the CPU, up to 512 columns, a row's result does not depend on the other rows or on its
        place among them. With `@` it does, and ties between equal leaves break by the batch.

        Args:
            x: [rows, k].
            matrix: [k, columns].
            bias: [columns]; by default, none.
            activation: For the layers' own use.
            quantized: The matrix in integers, from `Pass.quantized`, to be used in its place.
        """
        contiguous = self.xp.ascontiguousarray
        if x.shape[1] != len(matrix):
            raise ValueError(f"cannot multiply shapes {x.shape} and {matrix.shape}")
        if quantized is not None or self.name != "cpu" or matrix.shape[1] > _MOST_COLUMNS:
            found = x @ matrix if quantized is None else quantized.times(x)
            out = contiguous(found, np.float32)
            if bias is not None:
                self.kernels.add_bias(out, bias, activation)
            return out
        x, matrix = contiguous(x, np.float32), contiguous(matrix, np.float32)
        bias = _NO_BIAS if bias is None else bias
        out = np.empty((len(x), matrix.shape[1]), np.float32)
        product = self.kernels.products.product
        in_runs(lambda run: product(x[run], matrix, bias, activation, out[run]), len(x))
        return out

    def slices(self, length: int) -> list[slice]:
        """Parts of a vector of this `length` that are each worth a thread."""
        step = 1 << 19 if self.name == "cpu" else max(length, 1)
        return [slice(start, start + step) for start in range(0, length, step)]

    def batch_size(self, on_cpu: int, item_bytes: int) -> int:
        """How many items to work on at a time.

        Args:
            on_cpu: The answer for the CPU. A GPU gets at most 64 times as many, so that
                results keep coming.
            item_bytes: The working memory of one item, by which a GPU's batch follows what is free.
        """
        if self.name == "cpu":
            return on_cpu
        return min(max(self._spare_bytes() // max(item_bytes, 1), 1), 64 * on_cpu)

    def chunk_bytes(self, total: int) -> int:
        """The working memory to aim at for each chunk of a prediction that needs `total`."""
        if self.name == "cpu":
            # An even number of chunks to share out, each small enough to stay in the cache.
            size = min(max(total // 8, 4 << 20), 16 << 20)
            return size if total <= size else math.ceil(total / (2 * math.ceil(total / size / 2)))
        return self._spare_bytes()

    def _spare_bytes(self) -> int:
        free: int = self.xp.cuda.Device().mem_info[0]
        return min((free + self.xp.get_default_memory_pool().free_bytes()) // 4, 4 << 30)


def to_numpy(array: Array) -> Any:
    """An `array` of either device as NumPy's. The host waits for a GPU to finish it."""
    return array.get() if is_on_gpu(array) else np.asarray(array)


def is_on_gpu(array: Array) -> bool:
    """Whether an `array`, of any library, is in a GPU's memory."""
    return type(array) is not np.ndarray and hasattr(array, "__cuda_array_interface__")


def namespace(array: Array) -> Any:
    """The library of an `array`: NumPy or CuPy."""
    return get_backend("cuda").xp if is_on_gpu(array) else np


def backend_of(array: Array) -> Backend:
    """The device that an array is on."""
    return get_backend("cuda" if is_on_gpu(array) else "cpu")


def cache_on_disk(compiled: T) -> T:
    """Keeps the machine code of `compiled` between runs: a decorator to put above `numba.njit`.

    Unlike `cache=True`, it compiles afresh where a cache file is damaged or no folder is writable.
    """
    from structpred_kernels import cache

    return cache.cache_on_disk(compiled)


@functools.cache
def get_backend(device: Device | None = None) -> Backend:
    """The back end of a device.

    Args:
        device: "cpu", "cuda", or by default "auto": the device in the environment variable
            `STRUCTPRED_DEVICE`, or else the GPU where there is one. If CuPy is installed but does
            not work, "auto" warns once with the cause and gives the CPU.

    Raises:
        SetupError: If "cuda" cannot be used.
    """
    if device is None:  # so that both spellings share one entry of the cache, and one warning
        return get_backend("auto")
    if device == "cpu":
        from structpred_kernels import cpu

        return Backend("cpu", np, cpu)
    if device == "cuda":
        return _cuda_backend()
    if device != "auto":
        raise StructpredError(f"the device must be auto, cpu or cuda, not {device!r}")
    chosen: Any = os.environ.get("STRUCTPRED_DEVICE") or "auto"
    if chosen not in ("auto", "cpu", "cuda"):
        raise StructpredError(f"STRUCTPRED_DEVICE must be auto, cpu or cuda, not {chosen!r}")
    if chosen != "auto":
        return get_backend(chosen)
    try:
        return get_backend("cuda")
    except SetupError as error:
        is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if not is_hidden and not _is_cupy_missing(error.__cause__):
            warn(f"running on the CPU: {error}")
        return get_backend("cpu")


def _cuda_backend() -> Backend:
    try:
        import cupy

        from structpred_kernels.cuda import Kernels

        # A driver, a device, cuBLAS and the kernel compiler must all be there.
        one = cupy.ones((1, 1), np.float32)
        backend = Backend("cuda", cupy, Kernels(cupy))
        backend.add_rows(one @ one, cupy.zeros(1, np.int32), one).get()
    except Exception as error:
        if _is_cupy_missing(error):
            raise SetupError(
                "no usable GPU: it takes an NVIDIA driver and CuPy. Install structpred with the "
                "extra [cuda13], or with [cuda12] where nvidia-smi reports CUDA 12"
            ) from error
        raise SetupError(
            f"CuPy is installed, but cannot use a GPU ({_root_cause(error)})"
        ) from error
    return backend


def _is_cupy_missing(error: BaseException | None) -> bool:
    return isinstance(error, ModuleNotFoundError) and error.name == "cupy"


def _root_cause(error: BaseException) -> str:
    """One line. CuPy wraps an import error in a banner, and a compiler's in its whole log."""
    while error.__cause__ is not None:
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if re.search(r"\w", line)]
    errors = [line for line in lines if re.search(r"error: *\S", line, re.IGNORECASE)]
    return next(iter(errors + lines), type(error).__name__)
