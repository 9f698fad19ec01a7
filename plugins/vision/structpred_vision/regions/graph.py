"""Regions of a label array: which touch, and what lies in them."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structpred import StructpredError

from . import loops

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
        pairs = []
        for axis in range(segments.ndim):
            differs = np.diff(segments, axis=axis, append=segments.take([-1], axis=axis)) != 0
            cells = np.flatnonzero(differs)
            pairs.append(np.stack([cells, cells + np.prod(segments.shape[axis + 1 :], dtype=int)]))
        self.crossings = np.concatenate(pairs, axis=1)
        self.crossing_axes = np.repeat(np.arange(len(pairs)), [pair.shape[1] for pair in pairs])
        first, second = flat[self.crossings].astype(np.intp)
        keys, self.crossing_edges, self.boundaries = np.unique(
            np.minimum(first, second) * len(self) + np.maximum(first, second),
            return_inverse=True,
            return_counts=True,
        )
        self.edges = np.stack(np.divmod(keys, len(self)), axis=1)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def perimeters(self) -> NDArray[Any]:
        return np.bincount(self.edges.ravel(), self.boundaries.repeat(2), len(self))

    def along_boundaries(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each edge, the mean of a value that is given for each crossing."""
        return np.bincount(self.crossing_edges, values, len(self.edges)) / self.boundaries


def renumber(labels: ArrayLike) -> NDArray[np.int32]:
    array = np.asarray(labels)
    if array.dtype.kind not in "biu" or not array.ndim or not array.size:
        raise StructpredError("a segment map must be an array of whole numbers, and not empty")
    if array.dtype.kind != "b" and 0 <= array.min() <= array.max() < array.size:
        used = np.zeros(int(array.max()) + 1, bool)  # a table is faster than sorting
        used[array] = True
        return np.ascontiguousarray((np.cumsum(used, dtype=np.int32) - 1)[array], np.int32)
    return np.unique(array, return_inverse=True)[1].reshape(array.shape).astype(np.int32)


def count_by_segment(segments: NDArray[np.int32], codes: NDArray[Any], bins: int) -> NDArray[Any]:
    """[segments, bins] counts of a map of codes below `bins`, which may be of another size."""
    counts = np.zeros((segments.max() + 1, bins), np.int32)
    codes = np.ascontiguousarray(codes, np.uint8 if bins <= 256 else np.uint32)
    loops.count_codes(segments, codes, _align(segments, codes), counts)
    return counts


def histograms(segments: NDArray[np.int32], codes: NDArray[Any], bins: int) -> Floats:
    counts = count_by_segment(segments, codes, bins).astype(np.float32)
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def means(segments: NDArray[np.int32], values: NDArray[Any]) -> Floats:
    """Each segment's mean of a [rows, columns, channels] map, which may be of another size."""
    sums = np.zeros((segments.max() + 1, values.shape[2] + 1))
    values = np.ascontiguousarray(values, np.float32)
    loops.sum_values(segments, values, _align(segments, values), sums)
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32)


def bounding_boxes(segments: NDArray[np.int32]) -> NDArray[Any]:
    """Left, top, right and bottom of each segment, as fractions of the map."""
    from scipy.ndimage import find_objects

    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in find_objects(segments + 1)]
    fractions: NDArray[Any] = np.array(boxes) / np.tile(segments.shape[::-1], 2)
    return fractions


def _align(first: NDArray[Any], second: NDArray[Any]) -> loops.Pairs:
    """Pairs the rows, then the columns, of two maps of one picture, missing none of either."""
    pairs = []
    for lengths in zip(first.shape[:2], second.shape[:2], strict=True):
        centers = (np.arange(max(lengths)) + 0.5) / max(lengths)
        pairs.append(np.outer(centers, lengths).astype(np.uint32))
    return pairs[0], pairs[1]
