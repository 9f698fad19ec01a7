"""Regions of a label array: which touch, and what lies in them."""

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structpred import StructpredError

from . import loops
from .adjacency import crossings_along, number_pairs, renumber_by_table

Floats = NDArray[np.float32]


class RegionGraph:
    """The adjacency of the regions in a label array of any dimension.

    Regions are numbered from 0 in the order of their labels. A crossing is a pair of cells that
    share a face and lie in different regions.
    """

    segments: NDArray[np.int32]  # the region of each cell
    sizes: NDArray[np.intp]  # cells, by region
    edges: NDArray[np.intp]  # [edges, 2], the lower number first
    boundaries: NDArray[np.intp]  # crossings, by edge
    crossings: NDArray[np.intp]  # [2, crossings]: flat cell indices, the earlier cell first
    crossing_axes: NDArray[np.intp]
    crossing_edges: NDArray[np.intp]

    def __init__(self, labels: ArrayLike) -> None:
        self.segments = segments = renumber(labels)
        flat = segments.ravel()
        self.sizes = np.bincount(flat)
        self.crossings, self.crossing_axes = find_crossings(segments, range(segments.ndim))
        first, second = flat.take(self.crossings)
        self.edges, self.crossing_edges, self.boundaries = number_pairs(first, second)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def perimeters(self) -> NDArray[Any]:
        """[regions]: the crossings that each takes part in."""
        return np.bincount(self.edges.ravel(), self.boundaries.repeat(2), len(self))

    @cached_property
    def crossing_places(self) -> NDArray[np.intp]:
        """[axes, 2, crossings]: the coordinates of both cells of each crossing."""
        return np.array(np.unravel_index(self.crossings, self.segments.shape))

    def along_boundaries(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each edge, the mean of a value that is given for each crossing."""
        return np.bincount(self.crossing_edges, values, len(self.edges)) / self.boundaries


def find_crossings(
    segments: NDArray[np.int32], axes: Iterable[int]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The [2, crossings] flat indices of neighbors in different segments, and the axis of each."""
    found, pairs, axes = np.empty(segments.size, np.intp), [], list(axes)
    for axis in axes:
        step = math.prod(segments.shape[axis + 1 :])
        count = crossings_along(segments.ravel(), segments.shape[axis], step, found)
        pairs.append(found[:count] + np.array([[0], [step]]))
    return np.concatenate(pairs, axis=1), np.repeat(axes, [pair.shape[1] for pair in pairs])


def renumber(labels: ArrayLike) -> NDArray[np.int32]:
    """An array of whole numbers, with its distinct values replaced by 0, 1, 2 ... in order."""
    array = np.asarray(labels)
    if array.dtype.kind not in "biu" or not array.ndim or not array.size:
        raise StructpredError("a segment map must be an array of whole numbers, and not empty")
    if array.min() >= 0 and (top := int(array.max())) < min(array.size + 2**16, 2**31):
        flat = np.array(array, np.int32, order="C").ravel()
        return renumber_by_table(flat, top).reshape(array.shape)
    flat = array.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)  # runs are fewer to sort
    numbers = np.unique(flat[starts], return_inverse=True)[1].astype(np.int32)
    return numbers.repeat(np.diff(starts, append=flat.size)).reshape(array.shape)


def count_by_segment(segments: NDArray[np.int32], codes: NDArray[Any], bins: int) -> NDArray[Any]:
    """[segments, bins] counts of a map of codes below `bins`, which may be of another size."""
    counts = np.zeros((segments.max() + 1, bins), np.int32)
    codes = np.ascontiguousarray(codes, np.uint8 if bins <= 256 else np.uint32)
    loops.count_codes(segments, codes, _align(segments.shape, codes.shape), counts)
    return counts


def histograms(segments: NDArray[np.int32], codes: NDArray[Any], bins: int) -> Floats:
    """As `count_by_segment`, but each row is shares that add up to 1."""
    counts = count_by_segment(segments, codes, bins).astype(np.float32)
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def means(segments: NDArray[np.int32], values: NDArray[Any]) -> Floats:
    """Each segment's mean of a [rows, columns, channels] map, which may be of another size."""
    sums = np.zeros((segments.max() + 1, values.shape[2] + 1))
    values = np.ascontiguousarray(values, np.float32)
    loops.sum_values(segments, values, _align(segments.shape, values.shape), sums)
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32)


def bounding_boxes(segments: NDArray[np.int32]) -> NDArray[Any]:
    """Left, top, right and bottom of each segment, as fractions of the map."""
    from scipy.ndimage import find_objects

    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in find_objects(segments + 1)]
    fractions: NDArray[Any] = np.array(boxes) / np.tile(segments.shape[::-1], 2)
    return fractions


@lru_cache(64)
def _align(first: tuple[int, ...], second: tuple[int, ...]) -> loops.Pairs:
    """Pairs the rows, then the columns, of two maps of one picture, missing none of either."""
    pairs = []
    for lengths in zip(first[:2], second[:2], strict=True):
        centers = (np.arange(max(lengths)) + 0.5) / max(lengths)
        pairs.append(np.outer(centers, lengths).astype(np.uint32))
    return pairs[0], pairs[1]
