"""Which axis of an array is which."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from structpred import StructpredError

from .stored import UNKNOWN

# Whether an image could have this shape in space, and this many channels.
Fits: TypeAlias = Callable[[tuple[int, ...], int], bool]


def checked_axes(axes: str) -> str:
    """A user's letters, in capitals."""
    letters = axes.upper()
    if not {"Y", "X"} <= set(letters) <= set("TCZYX") or len(set(letters)) < len(letters):
        raise StructpredError(
            f"axes cannot be {axes!r}: give one letter of TCZYX for each axis, as in ZYX or CYX"
        )
    return letters


def readings(name: str, shape: Sequence[int], stated: str, given: str | None) -> list[str]:
    """Every way to name the axes that are longer than 1, with C, Z, Y and X.

    Args:
        name: The image's, for messages.
        shape: The array's.
        stated: What the file says, as in `Stored.axes`.
        given: What the user says, which overrides the file.
    """
    kept = long_axes(shape)
    if given and len(given) not in (len(shape), len(kept)):
        raise StructpredError(
            f"{name} has the shape {tuple(shape)}, which axes={given} does not fit"
        )
    axes = (given or stated or UNKNOWN * len(shape)).replace("S", "C")
    axes = axes if len(axes) == len(kept) else "".join(axes[axis] for axis in kept)
    if "T" in axes:
        raise StructpredError(
            f"{name} is a time series ({axes}): save each time in a file of its own, "
            f"or follow objects through time with --set axes={axes.replace('T', 'Z')}"
            if "Z" not in axes
            else f"{name} is a time series ({axes}): save each time in a file of its own"
        )
    unknown = [place for place, letter in enumerate(axes) if letter == UNKNOWN]
    found = []
    for channel in [None, *unknown]:
        letters = ["C" if place == channel else letter for place, letter in enumerate(axes)]
        unused = [letter for letter in "ZYX" if letter not in letters]
        for place in reversed(unknown):
            if place != channel and unused:
                letters[place] = unused.pop()
        spatial = sum(letter in "ZYX" for letter in letters)
        if UNKNOWN not in letters and len(set(letters)) == len(letters) and spatial >= 2:
            found.append("".join(letters))
    if not found:
        raise StructpredError(
            f"{name} has the shape {tuple(shape)}: an image has 2 or 3 axes of space, "
            "and at most one of channels"
        )
    return found


def long_axes(shape: Sequence[int]) -> list[int]:
    """The axes that count. A 2-D array has two, however thin it is."""
    return [axis for axis, length in enumerate(shape) if length != 1 or len(shape) == 2]


def extent(shape: Sequence[int], axes: str) -> tuple[tuple[int, ...], int]:
    """The shape in space and the number of channels, under one of the `readings`."""
    lengths = dict(zip(axes, (shape[axis] for axis in long_axes(shape)), strict=True))
    channels = lengths.pop("C", 1)
    return tuple(lengths.values()), channels


def in_words(dimensions: int, channels: int) -> str:
    """Such as "3-D with 1 channel"."""
    return f"{dimensions}-D with {channels} channel{'s' * (channels != 1)}"
