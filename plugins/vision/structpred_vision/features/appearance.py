"""The color and texture of each region."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structpred_vision.regions import Floats, histograms, loops, means

REDUCTIONS = (1, 2, 4)
_ORIENTED_BINS = 1 + 3 * loops.ORIENTATIONS
_GRADIENT_STEPS = np.array([1, 4, 14], np.float32) ** 2
_COHERENCE_STEPS = np.array([0.25, 0.5, 0.8], np.float32)
_CHROMA_STEPS = [-24, -14, -8, -4, -1, 2, 5, 9, 15, 25]
_CHROMA_BINS = np.digitize(np.arange(-128, 128), _CHROMA_STEPS)
_COLOR_BINS = np.array([np.arange(256) // 22, _CHROMA_BINS, _CHROMA_BINS], np.uint8)
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))

# Local binary patterns with at most two changes around the ring get a bin each; the rest share 0.
_PATTERNS = np.arange(256, dtype=np.uint8)
_UNIFORM = np.bitwise_count(_PATTERNS ^ (_PATTERNS >> 1 | _PATTERNS << 7)) <= 2
_PATTERN_BINS = (np.cumsum(_UNIFORM) * _UNIFORM).astype(np.uint8)


class Level(NamedTuple):
    """The brightness of a picture at one scale, with a border of one pixel, and its gradient."""

    padded: Floats
    dx: Floats
    dy: Floats

    @classmethod
    def of(cls, gray: Image.Image) -> "Level":
        """From a picture of floats."""
        padded = _padded(np.asarray(gray), 1, 1)
        tall = padded[:-2] + 2 * padded[1:-1] + padded[2:]
        wide = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
        return cls(padded, (tall[:, 2:] - tall[:, :-2]) / 8, (wide[2:] - wide[:-2]) / 8)


class Pyramid:
    """A picture in the forms that features are computed from.

    Attributes:
        picture: In RGB.
        colors: In YCbCr.
        halved: [rows, columns, 3]: those colors at half the width and height.
        levels: Its brightness at each of `REDUCTIONS`.
    """

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture
        self.colors = picture.convert("YCbCr")
        self.halved = np.asarray(self.colors.reduce(2), np.float32)
        gray = self.colors.getchannel(0).convert("F")
        self.levels = [Level.of(gray.reduce(reduction)) for reduction in REDUCTIONS]


def color_moments(pyramid: Pyramid, segments: NDArray[Any]) -> Floats:
    """The mean, then the spread, of Y, Cb, Cr, and of Cb and Cr relative to brightness."""
    y, cb, cr = pyramid.halved.transpose(2, 0, 1)
    cb, cr = cb - 128, cr - 128
    planes = np.array([y / 64 - 2, cb / 64, cr / 64, cb / (y + 20), cr / (y + 20)])
    powers = np.concatenate([planes, planes * planes]).transpose(1, 2, 0)
    mean, square = np.hsplit(means(segments, powers), 2)
    return np.hstack([mean, np.maximum(square - mean * mean, 0) ** 0.25])


def color_histograms(pyramid: Pyramid, segments: NDArray[Any]) -> Floats:
    """Each region's shares of 12 bins of Y, then of Cb, then of Cr."""
    bands = zip(_COLOR_BINS, pyramid.colors.split(), strict=True)
    return np.hstack([histograms(segments, bins.take(np.asarray(b)), 12) for bins, b in bands])


def gradient_histograms(level: Level, segments: NDArray[Any]) -> Floats:
    """Orientations at three strengths, after a first bin for flat pixels."""
    _, dx, dy = level
    return _oriented(segments, dx, dy, dx * dx + dy * dy, _GRADIENT_STEPS)


def pattern_histograms(level: Level, segments: NDArray[Any]) -> Floats:
    """Each region's shares of the uniform local binary patterns."""
    height, width = level.dx.shape
    brighter = level.padded[1:-1, 1:-1] + 2
    patterns = np.zeros((height, width), np.uint8)
    for y, x in _RING:
        patterns += patterns
        patterns += level.padded[y : y + height, x : x + width] > brighter
    return histograms(segments, _PATTERN_BINS.take(patterns), int(_PATTERN_BINS.max()) + 1)


def line_histograms(level: Level, segments: NDArray[Any]) -> Floats:
    """From the structure tensor: how far nearby gradients agree, on what, and their energy."""
    _, dx, dy = level
    xx, yy, xy = (_window_mean(product) for product in (dx * dx, dy * dy, dx * dy))
    energy, apart, mixed = xx + yy + 0.5, xx - yy, 2 * xy
    gap = np.sqrt(apart * apart + mixed * mixed)
    # Two forms of the leading eigenvector, each of which vanishes on one axis.
    x, y = np.where(apart >= 0, (gap + apart, mixed), (mixed, gap - apart))
    directions = _oriented(segments, x, y, gap / energy, _COHERENCE_STEPS)
    return np.hstack([directions, histograms(segments, (np.log2(2 * energy) * 0.8).clip(0, 9), 10)])


def _window_mean(values: Floats) -> Floats:
    """The mean of 8 x 8 pixels, at every second pixel."""
    halved = _padded(np.asarray(Image.fromarray(values).reduce(2)), 2, 1)
    halved = halved[1:] + halved[:-1]
    halved = halved[2:] + halved[:-2]
    halved = halved[:, 1:] + halved[:, :-1]
    mean: Floats = (halved[:, 2:] + halved[:, :-2]) / 16
    return mean


def _padded(values: Floats, before: int, after: int) -> Floats:
    """With its border repeated. For small maps, `numpy.pad` takes longer than the work."""
    values = np.concatenate([values[:1]] * before + [values] + [values[-1:]] * after)
    return np.hstack([values[:, :1]] * before + [values] + [values[:, -1:]] * after)


def _oriented(segments: NDArray[Any], x: Floats, y: Floats, strength: Floats, steps: Any) -> Floats:
    codes = np.empty(x.shape, np.uint8)
    loops.orientation_codes(x.ravel(), y.ravel(), strength.ravel(), steps, codes.ravel())
    return histograms(segments, codes, _ORIENTED_BINS)
