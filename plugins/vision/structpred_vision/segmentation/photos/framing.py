"""Crops and mirror images, by which one photo makes several examples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structpred_vision.images import Size

_LEAST_SIDE = 0.75  # of a crop, as a share of the photo's


class Framing(NamedTuple):
    """A part of a photo, which may be mirrored.

    Attributes:
        box: Left, top, right and bottom, as shares of the photo.
        mirrored: Whether left and right are exchanged.
    """

    box: tuple[float, ...] = (0, 0, 1, 1)
    mirrored: bool = False

    @classmethod
    def number(cls, number: int, random: np.random.Generator) -> "Framing":
        """The whole photo for 0 and 1, and then random crops. Odd numbers are mirrored."""
        sides = random.uniform(_LEAST_SIDE, 1, 2) if number > 1 else np.ones(2)
        corner = random.random(2) * (1 - sides)
        return cls((*corner, *(corner + sides)), bool(number % 2))

    def of_picture(self, picture: Image.Image, size: Size) -> Image.Image:
        """That part of a picture, scaled to `size`."""
        left, top, right, bottom = np.multiply(self.box, picture.size * 2).tolist()
        part = picture.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        return part.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.mirrored else part

    def of_map(self, values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """That part of a [rows, columns] map of any size, sampled at `shape` places."""
        for axis, (start, stop) in enumerate([self.box[1::2], self.box[::2]]):
            places = start + (stop - start) * (np.arange(shape[axis]) + 0.5) / shape[axis]
            values = values.take((places * values.shape[axis]).astype(int), axis, mode="clip")
        return values[:, ::-1] if self.mirrored else values
