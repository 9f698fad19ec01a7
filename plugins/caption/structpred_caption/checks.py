"""Checks on the arrays of a model file, which is untrusted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.storage import State


def require(condition: Any, name: str) -> None:
    """Refuses the model, blaming its entry `name`, unless `condition` holds."""
    if not condition:
        raise sp.StructpredError(f"its {name!r} do not fit the rest of the model")


def checked(
    state: State, name: str, dtype: Any, *shape: int | None, may_be_empty: bool = False
) -> NDArray[Any]:
    """A finite array of this shape, where None is any length."""
    array = np.asarray(state[name])
    require(array.ndim == len(shape) and (may_be_empty or array.size), name)
    require(all(want in (None, has) for want, has in zip(shape, array.shape, strict=True)), name)
    require(np.can_cast(array.dtype, dtype, "same_kind") and np.isfinite(array).all(), name)
    return array.astype(dtype)


def checked_strings(state: State, name: str) -> list[str]:
    """The entry `name` of `state`, which must be a list of strings and not empty."""
    strings = list(state[name])
    require(strings and all(isinstance(string, str) for string in strings), name)
    return strings
