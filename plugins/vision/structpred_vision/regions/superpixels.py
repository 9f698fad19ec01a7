"""Oversegmentation of pictures."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .ward import ward_superpixels

Method: TypeAlias = Literal["felzenszwalb", "slic", "quickshift", "ward"]

# At half the width and height superpixels fit the classes as well, in a fifth of the time.
_HALVED_ABOVE = 40_000
_WARD_WEIGHTS = np.array([1, 4, 4], np.float32)[:, None, None]  # hue tells more than shading


def find_superpixels(picture: Image.Image, method: Method, count: int) -> NDArray[Any]:
    """A map of roughly `count` superpixels, at the picture's size or half of it."""
    if picture.width * picture.height > _HALVED_ABOVE:
        picture = picture.reduce(2)
    if method == "ward":
        bands = np.asarray(picture.convert("YCbCr")).transpose(2, 0, 1)
        return ward_superpixels(bands * _WARD_WEIGHTS, count)
    from skimage import segmentation

    area = picture.width * picture.height / count
    labels: NDArray[Any]
    if method == "slic" and min(picture.size) > 3:
        labels = segmentation.slic(np.asarray(picture), count, sigma=0.5)
    elif method == "quickshift":
        reach = max(1.0, 0.25 * area**0.5)
        labels = segmentation.quickshift(np.asarray(picture), 0.6, 0.6 * reach + 0.4, 2.4 * reach)
    else:
        colors = np.asarray(picture.convert("YCbCr")) * (np.array([1, 2, 2]) / 255)
        labels = segmentation.felzenszwalb(colors, area / 4, 0.5, max(2, round(area / 4.8)))
    return labels
