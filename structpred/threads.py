"""One pool of threads for all CPU work.

Kernels are serial and release the GIL, and BLAS is held to one thread while they run. Unlike
Numba's own threading this is safe under concurrent callers and forks, and no sum depends on
the number of cores.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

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


@functools.cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    from threadpoolctl import ThreadpoolController

    if with_scipy:  # its BLAS, which is Numba's too, must be loaded to be limited
        import scipy.linalg.cython_blas  # noqa: F401
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Newer threadpoolctl would let only this thread undo it, but any caller may be last.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _Pool:
    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(thread_count(), _THREAD_NAME)
        self._lock = threading.Lock()
        self._users = 0
        self._held: dict[str, tuple[Any, int]] = {}  # by file: a library, and its threads before

    @contextmanager
    def serial_blas(self, with_scipy: bool) -> Iterator[None]:
        with self._lock:
            for library in _blas_libraries(with_scipy):
                if library.filepath not in self._held:
                    self._held[library.filepath] = library, library.num_threads
                    _set_threads(library, 1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                while self._held and not self._users:
                    _set_threads(*self._held.popitem()[1])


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
    with _pool().serial_blas(with_scipy=True):
        yield


def serial_loaded_blas() -> AbstractContextManager[None]:
    """As `serial_blas`, for work that imports no SciPy. That saves a short command 0.1 seconds."""
    return _pool().serial_blas("scipy.linalg" in sys.modules)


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
