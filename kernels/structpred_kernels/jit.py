"""How every Numba loop is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .cache import cache_on_disk

F = TypeVar("F", bound=Callable[..., object])

# Numba compiles a helper once for each mix of integer types, so indices are widened with this.
index = cast(Callable[[Any], int], np.int64)
# An index that cannot be negative, which saves the test for one that counts from the end.
unsigned = cast(Callable[[Any], int], np.uint32)


def _compiled(function: F, *, cached: bool, **options: Any) -> F:
    # Infinities and NaNs keep their meaning; sums may be reordered, so that they vectorize.
    fastmath: Any = {"reassoc", "contract", "arcp", "nsz", "afn"}
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.jit(function, nopython=True, fastmath=fastmath, **options)
    return cast(F, cache_on_disk(compiled) if cached else compiled)


def kernel(function: F) -> F:
    """A loop that allocates nothing, and so needs no reference counts on its many views."""
    return _compiled(function, cached=True, _nrt=False)


def allocating_kernel(function: F) -> F:
    """A loop that makes arrays of its own."""
    return _compiled(function, cached=True)


def helper(function: F) -> F:
    """A part of a kernel, which Python never calls."""
    return _compiled(function, cached=False, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def subroutine(function: F) -> F:
    """A part of a kernel that is too large to copy into each caller."""
    return _compiled(function, cached=False, _nrt=False, no_cpython_wrapper=True)


def allocating_helper(function: F) -> F:
    """A part of an allocating kernel that makes arrays of its own."""
    return _compiled(function, cached=False, no_cpython_wrapper=True)
