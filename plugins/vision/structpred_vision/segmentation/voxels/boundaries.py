"""From an image's values to the chance of a boundary at each cell.

A logistic regression on a few filters is learned from the labels. So boundaries may be bright or
dark, or be steps in brightness, and may lie in any of the channels.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred import StructpredError
from structpred_vision.regions import Floats
from structpred_vision.regions.graph import find_crossings, renumber
from structpred_vision.regions.loops import Array, compiled
from structpred_vision.regions.smoothing import blur, squared_gradient
from structpred_vision.segmentation.reading.raster import Raster

FILTERS = 4  # for each channel
NARROW, WIDE = 0.8, 2.0  # the filters' standard deviations, in cells
_SAMPLED_PLANES, _SAMPLED_SIDE = 8, 256
_OUTLIERS = 0.001  # the share of cells that may lie past black, and past white
_TRAINING_CELLS = 60_000
_WIDEST_GAP = 3.0  # of void between two objects, for its middle to count as their boundary


class Range(NamedTuple):
    """The values that count as 0 and as 1, each [channels], and the median on that scale."""

    black: Floats
    white: Floats
    median: float
    spans_its_type: bool  # whether the values reach from about 0 to about 1, or to 255 in 8 bits

    @classmethod
    def unit(cls, channels: int) -> "Range":
        """For values that are scaled already."""
        return cls(np.zeros(channels, np.float32), np.ones(channels, np.float32), 0.5, True)

    @classmethod
    def of(cls, image: Raster, nominal: bool) -> "Range":
        """From a sample of the image. With `nominal`, the type's own range where it has one."""
        sample = _sample(image)
        top = {"b": 1, "u": 255 if sample.itemsize == 1 else None}.get(sample.dtype.kind)
        sample = _finite(sample.astype(np.float32), image.name)
        if sample.min() > -0.01 and sample.max() < 1.01 and top is None:
            top = 1
        low, middle, high = np.quantile(sample, [_OUTLIERS, 0.5, 1 - _OUTLIERS], axis=1)
        spans = top is not None and low.min() < 0.1 * top and high.max() > 0.9 * top
        if nominal and top:
            low, high = np.zeros_like(low), np.full_like(high, top)
        else:  # a sparse image has its objects among the outliers
            high = np.where(high > low, high, np.maximum(sample.max(axis=1), low + 1))
        median = float(np.mean((middle - low) / (high - low)))
        return cls(low.astype(np.float32), high.astype(np.float32), median, bool(spans))

    def inverted(self) -> "Range":
        """With black and white exchanged."""
        return Range(self.white, self.black, 1 - self.median, self.spans_its_type)

    def scaled(self, values: NDArray[Any], name: str = "the image") -> Floats:
        """[channels, planes, rows, columns], brought to between 0 and 1."""
        black, white = (bound[:, None, None, None] for bound in (self.black, self.white))
        scaled: Floats = np.subtract(values, black, dtype=np.float32, order="C")
        scaled *= 1 / (white - black)
        return np.clip(_finite(scaled, name) if values.dtype.kind == "f" else scaled, 0, 1, scaled)


def boundary_chances(values: Floats, spacing: Sequence[float], weights: Floats) -> Floats:
    """[planes, rows, columns] of probabilities, from scaled values and `fit_weights`."""
    odds = np.full(values.shape[1:], -weights[-1], np.float32)
    for weight, response in zip(weights[:-1], _responses(values, spacing), strict=True):
        _add_scaled(response.ravel(), -weight, odds.ravel())
    np.exp(np.minimum(odds, 80, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def fit_weights(
    crops: Sequence[tuple[Floats, NDArray[Any], Sequence[float]]], seed: int
) -> tuple[Floats, float]:
    """Learns where boundaries are.

    Args:
        crops: Scaled values, true ids with -1 for void, and the spacing of the cells.
        seed: For sampling the cells.

    Returns:
        `FILTERS` weights for each channel and a bias, and how much brighter boundaries are than
        the insides of objects.
    """
    from sklearn.linear_model import LogisticRegression

    random, rows, targets = np.random.default_rng(seed), [], []
    for values, ids, spacing in crops:
        classes = _boundary_cells(ids, spacing).ravel()
        pools = [pool for kind in (0, 1) if len(pool := np.flatnonzero(classes == kind))]
        cells = np.array([random.choice(p, _TRAINING_CELLS // len(crops) // 2) for p in pools], int)
        rows.append(np.stack([r.take(cells.ravel()) for r in _responses(values, spacing)], axis=1))
        targets.append(classes[cells.ravel()])
    x, y = np.concatenate(rows, dtype=float), np.concatenate(targets)
    if len(np.unique(y)) < 2:
        raise StructpredError(
            "the labels show no boundary between objects, so there is nothing to learn"
        )
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-3
    fitted = LogisticRegression(C=0.01, max_iter=500).fit((x - mean) / spread, y)
    weights = fitted.coef_[0] / spread
    contrast = x[y == 1, ::FILTERS].mean() - x[y == 0, ::FILTERS].mean()
    return np.append(weights, fitted.intercept_ - mean @ weights).astype(np.float32), contrast


@compiled
def _add_scaled(values: Array, weight: float, out: Array) -> None:
    for cell in range(len(out)):
        out[cell] += weight * values[cell]


def _responses(values: Floats, spacing: Sequence[float]) -> Iterator[Floats]:
    for channel in values:
        narrow = blur(channel, [NARROW / step for step in spacing])
        yield from (channel, narrow, blur(narrow, [WIDE / step for step in spacing]))
        squares = squared_gradient(narrow, spacing)
        yield np.sqrt(squares, out=squares)


def _boundary_cells(ids: NDArray[Any], spacing: Sequence[float]) -> NDArray[np.int8]:
    """1 on boundaries, 0 inside objects, and -1 where the labels do not tell."""
    from scipy.ndimage import distance_transform_edt

    void = ids < 0
    filled = ids
    if void.any() and not void.all():  # many label maps leave the membranes themselves out
        distance, nearest = distance_transform_edt(void, spacing, return_indices=True)
        filled = np.where(distance <= _WIDEST_GAP, ids[tuple(nearest)], -1)
    # Between thick sections, an object's outline jumps without a boundary that can be seen.
    axes = [axis for axis, step in enumerate(spacing) if step < 2.5]
    cells, _ = find_crossings(renumber(filled), axes)
    classes = -void.astype(np.int8)
    classes.put(cells[:, (filled.take(cells) >= 0).all(axis=0)], 1)
    return classes


def _sample(image: Raster) -> NDArray[Any]:
    """[channels, cells], from planes spread through the image."""
    planes, rows, columns = image.volume_shape
    steps = [-(-length // _SAMPLED_SIDE) | 1 for length in (rows, columns)]
    found = []
    for z in np.unique((np.arange(_SAMPLED_PLANES) + 0.5) * planes // _SAMPLED_PLANES).astype(int):
        for top in range(0, rows, 2048):
            box = slice(z, z + 1), slice(top, min(top + 2048, rows)), slice(0, columns)
            found.append(image.read(box)[..., :: steps[0], :: steps[1]].reshape(image.channels, -1))
    sample = np.concatenate(found, axis=1)
    return sample[:, :: sample.shape[1] // 30_000 | 1]


def _finite(values: Floats, name: str) -> Floats:
    if not np.isfinite(values).all():
        raise StructpredError(f"{name} has NaN or infinity among its values")
    return values
