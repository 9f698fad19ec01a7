"""An array in a file, with what the file says about it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from structpred import StructpredError

Box: TypeAlias = tuple[slice, ...]

UNKNOWN = "?"
_MICROMETERS = {
    **dict.fromkeys(["å", "angstrom"], 1e-4),
    **dict.fromkeys(["nm", "nanometer"], 1e-3),
    **dict.fromkeys(["μm", "um", "\\u00b5m", "micron", "microns", "micrometer"], 1.0),
    **dict.fromkeys(["mm", "millimeter"], 1e3),
    **dict.fromkeys(["cm", "centimeter"], 1e4),
    **dict.fromkeys(["m", "meter"], 1e6),
}


@dataclass(frozen=True, eq=False)
class Stored:
    """An array that is read in parts. It can be pickled without its contents.

    Attributes:
        shape: As in the file.
        read: Gives the part that a slice for each axis selects.
        axes: A letter of TCZYX for each axis, S for colors, or `UNKNOWN`. Empty if none is known.
        voxel_size: By the letter of each axis, or else "?0" for the last in space, "?1" and so on.
        in_micrometers: Whether the file gives the unit of `voxel_size`.
    """

    shape: tuple[int, ...]
    read: Callable[[Box], NDArray[Any]]
    axes: str = ""
    voxel_size: Mapping[str, float] = field(default_factory=dict)
    in_micrometers: bool = False

    @classmethod
    def of(cls, array: Any, axes: str = "") -> "Stored":
        """An array in memory, or anything with a `shape` that can be sliced like one."""
        return cls(tuple(array.shape), array.__getitem__, axes)


def axis_letters(names: Sequence[Any]) -> str:
    """The letters of `Stored.axes`, for names such as "z", "channel" or "time"."""
    known = {"channel": "C", "channels": "C", "time": "T"} | {k.lower(): k for k in "TCZYXS"}
    return "".join(known.get(str(name).lower().rstrip("^"), UNKNOWN) for name in names)


def sizes_with_units(sizes: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, float], bool]:
    """From each axis's size and unit, `Stored.voxel_size` and `Stored.in_micrometers`."""
    factors = {axis: _MICROMETERS.get(str(unit).casefold()) for axis, (_, unit) in sizes.items()}
    converted = {axis: float(size) * (factors[axis] or 1) for axis, (size, _) in sizes.items()}
    return converted, all(factors.values())


def chosen_dataset(path: Path, names: Sequence[str], dataset: str | None) -> str:
    """The one array of a file, or the one of several that the setting `dataset` names."""
    if not names:
        raise StructpredError(f"{path} holds no array of two or more dimensions")
    wanted = [name.strip().strip("/") for name in (dataset or "").split(",")]
    found = names if len(names) == 1 else [name for name in wanted if name in names]
    if len(found) != 1:
        raise StructpredError(
            f"{path} holds several arrays ({', '.join(names[:8])}): "
            f"choose one, as with --set dataset={names[0]}"
        )
    return found[0]


@contextmanager
def naming_faults(path: Path | str) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into a one-line error."""
    try:
        yield
    except (StructpredError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if isinstance(error, ImportError) or "imagecodecs" in cause:
            cause += "; pip install 'structpred[volumes]'"
        raise StructpredError(f"cannot read {path}: {cause}") from error
