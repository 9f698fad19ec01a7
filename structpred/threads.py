"""One pool of threads for all CPU work.

Kernels are serial and release the GIL, and BLAS is held to one thread while they run. Unlike
Numba's own threading this is safe under concurrent callers and forks, and no sum depends on
the number of cores.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from .errors import StructpredError

__all__ = ["parallel_map", "serial_blas", "thread_count"]

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "structpred-pool"
_RUN = 1 << 14


def thread_count() -> int:
    """`STRUCTPRED_THREADS`, or else the number of cores that this process may use."""
    chosen = os.environ.get("STRUCTPRED_THREADS")
    if chosen is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise StructpredError(f"STRUCTPRED_THREADS must be a positive integer, not {chosen!r}")
    return int(chosen)


class _Pool:
    def __init__(self) -> None:
        import scipy.linalg.cython_blas  # noqa: F401  (Numba's BLAS must be loaded to be limited)
        from threadpoolctl import ThreadpoolController

        self.executor = ThreadPoolExecutor(thread_count(), _THREAD_NAME)
        self._blas = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock = threading.Lock()
        self._users = 0
        self._original: list[int] = []

    @contextmanager
    def serial_blas(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._original = [library.num_threads for library in self._blas]
                self._set_threads([1] * len(self._blas))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._set_threads(self._original)

    def _set_threads(self, counts: list[int]) -> None:
        for library, count in zip(self._blas, counts, strict=True):
            library.set_num_threads(count)
            # Newer threadpoolctl would let only this thread undo it, but any caller may be last.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


_creation = threading.Lock()


@functools.cache
def _pool_of(process: int) -> _Pool:
    return _Pool()


def _pool() -> _Pool:
    with _creation:
        return _pool_of(os.getpid())


@contextmanager
def serial_blas() -> Iterator[None]:
    """Holds BLAS to one thread, so that its sums do not depend on the number of cores."""
    with _pool().serial_blas():
        yield


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each of `items`, in order, on all cores.

    It pays where `function` spends its time outside the GIL. Within another such call it is serial.
    """
    items = list(items)
    with serial_blas():
        if len(items) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
            return [function(item) for item in items]
        return list(_pool().executor.map(function, items))


def is_worth_sharing(rows: int) -> bool:
    """Whether `in_runs` would share so many `rows` out."""
    return rows >= 2 * _RUN


def in_runs(function: Callable[[slice], object], rows: int) -> None:
    """Calls `function` on runs of so many rows, on all cores if there are enough to share out."""
    if not is_worth_sharing(rows):
        function(slice(0, rows))
    else:
        parallel_map(function, [slice(start, start + _RUN) for start in range(0, rows, _RUN)])
