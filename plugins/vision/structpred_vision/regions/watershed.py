"""Oversegmentation by watershed, in scans that are ten times as fast as flooding from a heap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .adjacency import sorted_by
from .graph import Floats, find_crossings
from .loops import Array, compiled

_LEVELS = 1024  # passes are visited in order of their height, to this precision


def watershed(
    heights: Floats, depth: float = 0, smallest: int = 0, in_planes: bool = False
) -> NDArray[np.int32]:
    """Find the basins of a landscape.

    Args:
        heights: [rows, columns] or [planes, rows, columns], from 0 to 1.
        depth: A basin no deeper than this, below its lowest pass, joins the one beyond the pass.
        smallest: So does a basin with fewer cells.
        in_planes: Whether each plane is a landscape of its own.

    Returns:
        The basin of each cell, numbered from 0.
    """
    volume = np.ascontiguousarray(heights, np.float32).reshape(-1, *heights.shape[-2:])
    basins = np.empty(volume.size, np.int32)
    _point_downhill(volume, in_planes, np.empty(volume.shape[2], np.float32), basins)
    floors, sizes = np.empty(volume.size, np.float32), np.zeros(volume.size, np.int32)
    count = _follow_to_minima(volume.ravel(), basins, floors, sizes)
    if depth or smallest:
        cells, _ = find_crossings(basins.reshape(volume.shape), range(in_planes, 3))
        passes = volume.ravel().take(cells).max(axis=0)
        levels = (passes * (_LEVELS - 1)).clip(0, _LEVELS - 1).astype(np.int32)
        order = sorted_by(levels, np.arange(len(levels)))
        parents, pairs = np.arange(count), basins.take(cells.take(order, axis=1))
        for limits in ((float(depth), 0), (-1.0, int(smallest))):
            _join_basins(pairs, passes.take(order), parents, floors, sizes, *limits)
        basins = numbered_roots(parents).take(basins)
    return basins.reshape(heights.shape)


@compiled
def _root(parents: Array, node: Any) -> Any:
    """The root in a union-find forest, whose paths it shortens."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def numbered_roots(parents: Array) -> Array:
    """For each node of a union-find forest, the number of its tree, counted from 0."""
    while ((above := parents.take(parents)) != parents).any():
        parents = above
    return (np.cumsum(parents == np.arange(len(parents)), dtype=np.int32) - 1).take(parents)


@compiled
def _point_downhill(heights: Array, in_planes: bool, lowest: Array, out: Array) -> None:
    """Points each cell at its lowest neighbor, or at itself. On a tie the earlier cell wins."""
    planes, rows, columns = heights.shape
    for z in range(planes):
        for y in range(rows):
            start = (z * rows + y) * columns
            row, target = heights[z, y], out[start : start + columns]
            for x in range(columns):
                lowest[x] = 1e30
            if z > 0 and not in_planes:
                _offer(heights[z - 1, y], start - rows * columns, lowest, target)
            if y > 0:
                _offer(heights[z, y - 1], start - columns, lowest, target)
            _offer(row[:-1], start, lowest[1:], target[1:])
            _offer(row, start, lowest, target)
            _offer(row[1:], start + 1, lowest[:-1], target[:-1])
            if y + 1 < rows:
                _offer(heights[z, y + 1], start + columns, lowest, target)
            if z + 1 < planes and not in_planes:
                _offer(heights[z + 1, y], start + rows * columns, lowest, target)


@compiled
def _offer(heights: Array, start: int, lowest: Array, target: Array) -> None:
    for x in range(len(heights)):
        is_lower = heights[x] < lowest[x]
        target[x] = np.int32(start + x) if is_lower else target[x]
        lowest[x] = heights[x] if is_lower else lowest[x]


@compiled
def _follow_to_minima(heights: Array, cells: Array, floors: Array, sizes: Array) -> int:
    """Turns pointers into basins' numbers, and notes each basin's least height and its size."""
    count = 0
    for start in range(len(cells)):
        cell = end = start
        while cells[end] >= 0 and cells[end] != end:
            end = cells[end]
        if cells[end] >= 0:  # a new minimum; finished cells hold their basin's complement
            floors[count], cells[end] = heights[end], ~count
            count += 1
        while cells[cell] >= 0:
            cells[cell], cell = cells[end], cells[cell]
    for cell in range(len(cells)):
        cells[cell] = ~cells[cell]
        sizes[cells[cell]] += 1
    return count


@compiled
def _join_basins(
    pairs: Array,
    passes: Array,
    parents: Array,
    floors: Array,
    sizes: Array,
    depth: float,
    smallest: int,
) -> None:
    """Visits the passes from the lowest up, and joins across those of shallow or small basins."""
    for k in range(len(passes)):
        a, b = _root(parents, np.int64(pairs[0, k])), _root(parents, np.int64(pairs[1, k]))
        is_shallow = passes[k] - max(floors[a], floors[b]) <= depth
        if a != b and (is_shallow or min(sizes[a], sizes[b]) < smallest):
            parents[b], floors[a] = a, min(floors[a], floors[b])
            sizes[a] += sizes[b]
