"""Images and label maps of any format, read one box at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred import StructpredError

from .axes import long_axes
from .stored import UNKNOWN, Box, Stored, naming_faults


@dataclass(frozen=True, eq=False)
class Raster:
    """A stored array whose axes are known. A 2-D one is read as a volume of one plane.

    Attributes:
        name: For messages.
        stored: The array.
        axes: A letter of CZYX for each of its axes that is longer than 1.
        channels: How many to give. A gray picture is repeated to make three.
        voxel_size: Along each axis of space, in the stored order, if it is known.
    """

    name: str
    stored: Stored
    axes: str
    channels: int = 1
    voxel_size: tuple[float, ...] | None = None

    @classmethod
    def of(cls, values: NDArray[Any], space: str = "ZYX", name: str = "image") -> "Raster":
        """An array of [channels, planes, rows, columns], with the letters of its axes of space."""
        letters = "C" + space.rjust(3, "Z")
        axes = "".join(letters[axis] for axis in long_axes(values.shape))
        return cls(name, Stored.of(values), axes, len(values))

    @property
    def space(self) -> str:
        """The letters of the axes of space."""
        return self.axes.replace("C", "")

    @property
    def shape(self) -> tuple[int, ...]:
        """In space: two lengths or three."""
        lengths = [self.stored.shape[axis] for axis in long_axes(self.stored.shape)]
        return tuple(n for n, letter in zip(lengths, self.axes, strict=True) if letter != "C")

    @property
    def volume_shape(self) -> tuple[int, ...]:
        """Always three lengths."""
        return (1, 1, *self.shape)[-3:]

    def read(self, box: Box | None = None) -> NDArray[Any]:
        """[channels, planes, rows, columns] within three slices, or else all of it."""
        box = box or tuple(slice(0, length) for length in self.volume_shape)
        spans = dict(zip(self.space, box[3 - len(self.space) :], strict=True))
        places = dict(zip(long_axes(self.stored.shape), self.axes, strict=True))
        index = [spans.get(places.get(k, ""), slice(None)) for k in range(len(self.stored.shape))]
        with naming_faults(self.name):
            values = np.asarray(self.stored.read(tuple(index)))
        if values.dtype.kind not in "biuf":
            raise StructpredError(f"{self.name} holds {values.dtype}, not real numbers")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if "C" in self.axes:
            values = np.moveaxis(values, long_axes(self.stored.shape)[self.axes.index("C")], 0)
        values = values.reshape(-1, *(span.stop - span.start for span in box))
        return values if len(values) == self.channels else values.repeat(self.channels, axis=0)

    def read_ids(self, box: Box | None = None) -> NDArray[Any]:
        """[planes, rows, columns] of whole numbers."""
        values: NDArray[Any] = self.read(box)[0]
        if values.dtype.kind == "f":
            if not (np.isfinite(values) & (values == np.rint(values))).all():
                raise StructpredError(f"{self.name} must hold whole numbers, one for each object")
            return values.astype(np.int64)
        return values.astype(np.uint8) if values.dtype.kind == "b" else values

    def read_fragments(self, box: Box | None = None) -> NDArray[Any]:
        """As `read_ids`. Where a watershed left lines of 0, they go to the nearest fragments."""
        ids = self.read_ids(box)
        if ids.all():
            return ids
        zero, changes = ids == 0, ids[..., 1:] != ids[..., :-1]
        ends, contacts = np.count_nonzero(changes), changes & ~zero[..., 1:] & ~zero[..., :-1]
        are_lines = np.count_nonzero(contacts) < 0.02 * ends and np.count_nonzero(zero) < 2 * ends
        if not are_lines:
            return ids
        from scipy.ndimage import distance_transform_edt

        filled: NDArray[Any] = ids[tuple(distance_transform_edt(zero, None, False, True))]
        return filled

    def in_memory(self) -> "Raster":
        """The same, read once and for all."""
        return replace(self, stored=replace(self.stored, read=self._whole().__getitem__))

    def _whole(self) -> NDArray[Any]:
        with naming_faults(self.name):
            return np.asarray(self.stored.read((slice(None),) * len(self.stored.shape)))


def voxel_size_of(stored: Stored, space: str) -> tuple[float, ...] | None:
    """The size that the file gives along each of these axes, if it gives them all."""
    places = range(len(space) - 1, -1, -1)
    sizes = [
        stored.voxel_size.get(letter, stored.voxel_size.get(f"{UNKNOWN}{place}", 0.0))
        for letter, place in zip(space, places, strict=True)
    ]
    is_placeholder = set(sizes) == {1} and not stored.in_micrometers
    return (
        tuple(sizes) if all(0 < size < math.inf for size in sizes) and not is_placeholder else None
    )


def blocks_of(shape: Sequence[int], cells: int) -> list[Box]:
    """Boxes of at most about so many cells that tile a volume, slab by slab."""
    cuts: list[list[slice]] = [[]] * len(shape)
    room = float(cells)
    for left, axis in zip(range(len(shape), 0, -1), np.argsort(shape, kind="stable"), strict=True):
        parts = math.ceil(shape[axis] / room ** (1 / left) - 1e-6)
        ends = np.linspace(0, shape[axis], min(parts, shape[axis]) + 1).round().astype(int).tolist()
        cuts[axis] = list(map(slice, ends[:-1], ends[1:]))
        room /= shape[axis] / parts
    return list(product(*cuts))
