"""Keeping compiled Numba functions on disk between runs."""

import functools
import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core import caching
from numba.core.extending import _Intrinsic
from numba.core.runtime.nrt import rtsys
from numba.cpython import hashing  # noqa: F401  (cached code may need the symbols that it adds)

F = TypeVar("F")
_FunctionCache: Any = caching.FunctionCache


def cache_on_disk(compiled: F) -> F:
    """Does for a Numba function what `cache=True` does, but no fault of the cache stops a run."""
    dispatcher: Any = compiled
    if hasattr(dispatcher, "py_func"):  # NUMBA_DISABLE_JIT leaves plain functions
        with suppress(RuntimeError):  # no folder is writable, as in a read-only container
            dispatcher._cache = _Cache(dispatcher.py_func)
    return compiled


class _Cache(_FunctionCache):  # type: ignore[misc]
    """Compiles afresh where a file is damaged, or where a helper in another file has changed."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba would load its whole compiler first, which takes a fifth of a short command.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        digest = hashlib.sha256(repr(list(_inlined(self._py_func, set()))).encode())
        return super()._index_key(sig, codegen), digest.hexdigest()


def _inlined(function: Any, seen: set[Any]) -> Iterator[Any]:
    """The code and the constants that Numba builds into a function."""
    seen.add(function)
    code = function.__code__
    yield code.co_code, code.co_names
    yield [value for value in code.co_consts if not isinstance(value, CodeType | frozenset)]
    values = [function.__globals__.get(name) for name in code.co_names]
    modules = [vars(value) for value in values if isinstance(value, ModuleType)]
    attributes = [module.get(name) for module in modules for name in code.co_names]
    yield [value for value in values if isinstance(value, int | float | np.generic)]
    for value in values + attributes:
        if type(value).__name__ == "CPUDispatcher" and value.py_func not in seen:
            yield from _inlined(value.py_func, seen)
        elif isinstance(value, _Intrinsic):
            yield _digest_of(inspect.getfile(value._defn))


@functools.cache
def _digest_of(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
