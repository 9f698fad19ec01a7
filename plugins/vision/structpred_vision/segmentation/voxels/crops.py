"""Parts of labeled volumes, and the changes that make each one a new example."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred_vision.regions import Floats
from structpred_vision.regions.smoothing import blur
from structpred_vision.segmentation.reading.raster import Raster

from .boundaries import Range

_FIELD_STEP = 4  # cells between the points of a random field


class Crop(NamedTuple):
    """A box of a labeled image, in memory. The arrays are [planes, rows, columns]."""

    values: Floats  # scaled, with the channels first
    ids: NDArray[np.int64]  # -1 for void
    segments: NDArray[Any] | None
    spacing: tuple[float, ...]

    def zoomed(self, factor: float) -> "Crop":
        """Resampled, but for thick sections."""
        crop = self
        for axis, (length, step) in enumerate(zip(self.ids.shape, self.spacing, strict=True)):
            if step < 2 and length > 8:
                places = np.arange(0.5 / factor, length, 1 / factor).astype(int)
                values, ids, segments = (
                    None if array is None else array.take(places, axis - 3) for array in crop[:3]
                )
                crop = crop._replace(values=values, ids=ids, segments=segments)  # type: ignore[arg-type]
        return crop

    def disturbed(self, strength: float, random: np.random.Generator) -> "Crop":
        """Brighter in some places and darker in others, so that boundaries fade and appear."""
        shape = self.ids.shape
        coarse = random.standard_normal([-(-n // _FIELD_STEP) for n in shape], np.float32)
        field = blur(coarse, [1.5 / step for step in self.spacing])
        field = np.exp(field * np.float32(strength / (field.std() + 1e-6)))
        for axis in range(3):
            field = field.repeat(_FIELD_STEP, axis)
        gain = field[: shape[0], : shape[1], : shape[2]] * self.values
        # It scales the odds, so that black stays black and white stays white.
        return self._replace(values=gain / (gain + 1 - self.values))


class Source(NamedTuple):
    """A labeled image to take crops from."""

    image: Raster
    truths: Sequence[Raster]
    segments: Raster | None
    void: Sequence[int]
    range: Range
    spacing: tuple[float, ...]

    @property
    def cells(self) -> int:
        """How large it is."""
        return math.prod(self.image.shape)

    def crop(self, cells: float, random: np.random.Generator, jitter: float = 0) -> Crop:
        """A random box of about so many cells, whose sides vary by the factor `exp(jitter)`."""
        shape, room = self.image.volume_shape, cells
        lengths = list(shape)
        # As near a cube in space as the image's thinnest sides allow.
        order = np.argsort(np.multiply(shape, self.spacing), kind="stable").tolist()
        for place, axis in enumerate(order):
            side = (room * math.prod(self.spacing[k] for k in order[place:])) ** (1 / (3 - place))
            wanted = side / self.spacing[axis] * math.exp(random.uniform(-jitter, jitter))
            lengths[axis] = min(shape[axis], max(round(wanted), 4))
            room /= lengths[axis]
        truth = self.truths[int(random.integers(len(self.truths)))]
        for _ in range(20):  # often only a part of a volume is labeled
            starts = random.integers(np.subtract(shape, lengths) + 1).tolist()
            box = tuple(slice(start, start + n) for start, n in zip(starts, lengths, strict=True))
            ids = truth.read_ids(box).astype(np.int64)
            for void in self.void:
                ids[ids == void] = -1
            if ids.max() > 0:
                break
        values = self.range.scaled(self.image.read(box), self.image.name)
        segments = self.segments.read_fragments(box) if self.segments else None
        return Crop(values, np.maximum(ids, -1, out=ids), segments, self.spacing)


def section_thickness(crops: Sequence[Crop], axis: int) -> float:
    """How much thicker cells are along `axis`, from how much oftener objects end along it."""
    ends, steps = np.zeros(3), np.zeros(3)
    for crop in crops:
        for k in range(3):
            ids = np.moveaxis(crop.ids, k, 0)
            ends[k] += np.count_nonzero(ids[1:] != ids[:-1])
            steps[k] += ids[1:].size
    rates = ends / np.maximum(steps, 1)
    ratio = float(rates[axis] / max(np.delete(rates, axis).max(), 1e-9))
    return ratio if ratio > 1.7 else 1.0  # objects that merely lie one way give less
