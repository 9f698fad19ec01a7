"""How every Numba loop is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

# Infinities and NaNs keep their meaning; sums may be reordered, so that they vectorize.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """A loop that allocates nothing, and so needs no reference counts on its many views."""
    return cast(F, numba.jit(function, nopython=True, cache=True, _nrt=False, **_OPTIONS))


def allocating_kernel(function: F) -> F:
    return cast(F, numba.jit(function, nopython=True, cache=True, **_OPTIONS))


def helper(function: F) -> F:
    """A part of a kernel, which Python never calls."""
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(F, numba.jit(function, nopython=True, **options))
