"""Sums over the cells of each fragment and of each boundary. They add up from block to block."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred_vision.regions import Floats, renumber
from structpred_vision.regions.adjacency import add_rows, number_pairs
from structpred_vision.regions.graph import find_crossings
from structpred_vision.regions.loops import Array, compiled

BINS = 8
MOMENTS = 10  # the cells, the sums of z, y and x, and of zz, yy, xx, zy, zx and yx
REGION_SUMS = BINS + 2  # for each map: a histogram, the sum, and the sum of squares
CROSSINGS = 5  # those along each axis, and the two sides' values in that axis's channel
EDGE_SUMS = BINS + 3  # the same of the higher side's value, and the sum of the lower side's


class Tally(NamedTuple):
    """What is known of some fragments and the boundaries between them.

    Attributes:
        regions: [regions, MOMENTS + maps * REGION_SUMS].
        pairs: [edges, 2]: the regions that touch.
        edges: [edges, CROSSINGS + maps * EDGE_SUMS].
    """

    regions: NDArray[np.float64]
    pairs: NDArray[Any]
    edges: Floats

    @classmethod
    def of(
        cls, fragments: NDArray[np.int32], maps: NDArray[np.uint8], corner: Sequence[int]
    ) -> "Tally":
        """Of a block, whose first cell is at `corner` and whose `maps` have one more axis first."""
        regions = np.zeros((int(fragments.max()) + 1, MOMENTS + len(maps) * REGION_SUMS))
        _add_moments(fragments, np.array(corner, float), regions)
        for number, values in enumerate(maps):
            start = MOMENTS + number * REGION_SUMS
            sums = np.zeros((len(regions), REGION_SUMS), np.int64)
            _add_values(fragments.ravel(), values.ravel(), sums)
            regions[:, start : start + REGION_SUMS] = sums
        cells, axes = find_crossings(fragments, range(3))
        return cls(regions, *_edges(fragments, maps, cells, axes))


class Face(NamedTuple):
    """One side of a block: the fragments there, and the maps' values, with one more axis first."""

    fragments: NDArray[Any]
    maps: NDArray[np.uint8]


def tally_seam(before: Face, after: Face, axis: int) -> tuple[NDArray[Any], Floats]:
    """`Tally.pairs` and `Tally.edges` where two blocks meet along `axis`."""
    fragments = np.stack([before.fragments, after.fragments])
    numbers = renumber(fragments)
    names = np.empty(numbers.max() + 1, fragments.dtype)
    names[numbers] = fragments
    cells, _ = find_crossings(numbers, [0])
    maps = np.stack([before.maps, after.maps], axis=1)
    pairs, sums = _edges(numbers, maps, cells, np.full(cells.shape[1], axis))
    return names[pairs], sums


@compiled
def to_levels(values: Array, out: Array) -> None:
    """Rounds [planes, rows, columns] from between 0 and 1 to bytes."""
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            row, levels = values[z, y], out[z, y]
            for x in range(len(levels)):
                levels[x] = np.int32(row[x] * np.float32(255) + np.float32(0.5))


def summed(rows: Sequence[NDArray[Any]], parts: list[NDArray[Any]], count: int) -> NDArray[Any]:
    """Adds each part's rows to the rows that are named for it. It empties `parts` as it goes."""
    total = np.zeros((count, parts[0].shape[1]), parts[0].dtype)
    for targets in reversed(rows):
        add_rows(targets, parts.pop(), total)
    return total


def _edges(
    fragments: NDArray[np.int32], maps: NDArray[np.uint8], cells: Array, axes: Array
) -> tuple[NDArray[Any], Floats]:
    pairs, edge_of, _ = number_pairs(*fragments.take(cells))
    sums = np.zeros((len(pairs), CROSSINGS + len(maps) * EDGE_SUMS), np.float32)
    _add_crossings(maps.reshape(len(maps), -1), cells, axes, edge_of, sums)
    return pairs, sums


@compiled
def _add_moments(fragments: Array, corner: Array, out: Array) -> None:
    """Works on runs along the last axis, whose sums have closed forms."""
    planes, rows, columns = fragments.shape
    for i in range(planes):
        for j in range(rows):
            row, start, z, y = fragments[i, j], 0, corner[0] + i, corner[1] + j
            for stop in range(1, columns + 1):
                if stop == columns or row[stop] != row[start]:
                    n, x = float(stop - start), corner[2] + (start + stop - 1) / 2
                    xx = x * x + (n * n - 1) / 12
                    for k, mean in enumerate((1.0, z, y, x, z * z, y * y, xx, z * y, z * x, y * x)):
                        out[row[start], k] += n * mean
                    start = stop


@compiled
def _add_values(fragments: Array, values: Array, sums: Array) -> None:
    """Sums each run of one fragment in registers, with a byte of one word for each bin."""
    start = 0
    while start < len(fragments):
        region, cell, stop = fragments[start], start, min(start + 255, len(fragments))
        bins = total = squares = np.int64(0)
        while cell < stop and fragments[np.uint64(cell)] == region:
            value = np.int64(values[np.uint64(cell)])
            bins += 1 << 8 * (value * BINS >> 8)
            total, squares, cell = total + value, squares + value * value, cell + 1
        row, start = sums[np.uint32(region)], cell
        for k in range(BINS):
            row[k] += bins >> 8 * k & 255
        row[BINS] += total
        row[BINS + 1] += squares


@compiled
def _add_crossings(maps: Array, cells: Array, axes: Array, edge_of: Array, out: Array) -> None:
    channels = len(maps) - 2
    for i in range(len(axes)):
        sums, before, after = out[edge_of[i]], cells[0, i], cells[1, i]
        sums[axes[i]] += 1
        own = axes[i] if channels >= 3 else max(axes[i] + channels - 3, 0)  # as affinities lie
        sums[3] += maps[own, before]
        sums[4] += maps[own, after]
        for number in range(len(maps)):
            a, b = np.int64(maps[number, before]), np.int64(maps[number, after])
            high, start = max(a, b), CROSSINGS + number * EDGE_SUMS
            sums[start + (high * BINS >> 8)] += 1
            sums[start + BINS] += high
            sums[start + BINS + 1] += high * high
            sums[start + BINS + 2] += min(a, b)
