"""The features of regions and of the boundaries between them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structpred_vision.regions import Floats, RegionGraph, bounding_boxes, histograms, means
from structpred_vision.regions.adjacency import add_rows
from structpred_vision.regions.loops import ORIENTATIONS

from . import appearance
from .appearance import Pyramid
from .textons import texton_responses

_BANDS = 24


class Description(NamedTuple):
    """What is known of a picture's regions."""

    regions: Floats  # [regions, features]
    edges: Floats  # [edges, features]
    gist: NDArray[Any]  # [regions, 9]: brightness, hue (2), spread, texture (4) and log size
    looks: list[Floats]  # the roots of histograms, [regions, bins] each: colors, then textures


def describe(pyramid: Pyramid, graph: RegionGraph, filters: Floats, scales: int) -> Description:
    """Describe a picture's regions, with the texton `filters` if any, and so many `scales`."""
    segments, levels = graph.segments, pyramid.levels
    moments = appearance.color_moments(pyramid, segments)
    gradients = [appearance.gradient_histograms(level, segments) for level in levels]
    lines = [appearance.line_histograms(level, segments) for level in levels[:scales]]
    patterns = [appearance.pattern_histograms(level, segments) for level in levels[:scales]]
    textons = texton_responses(pyramid.picture, segments, filters) if filters.size else []
    colors = appearance.color_histograms(pyramid, segments)
    # Under the root, distances between histograms are Hellinger's.
    looks = [np.sqrt(shares) for shares in (colors, *gradients, *lines, *patterns, *textons)]

    rows, columns = (_bands(segments, axis) for axis in (0, 1))
    shape = _shape(graph, rows)
    strong = gradients[1][:, 1 + ORIENTATIONS :].reshape(len(graph), 2, -1).sum(axis=1)
    textures = [
        gradients[0][:, 0],
        strong[:, :: ORIENTATIONS // 2],
        lines[0][:, : 1 + ORIENTATIONS].sum(axis=1),
    ]
    size = np.log(graph.sizes / segments.size)
    gist = np.column_stack([moments[:, [0, 3, 4, 5]], *map(np.sqrt, textures), size])
    context = [*_above_and_below(graph, gist), *_in_line(graph, gist, rows, columns)]
    regions = np.column_stack([moments, shape, size, *looks, *context])

    u, v = graph.edges.T
    distances = [np.linalg.norm(look[u] - look[v], axis=1) for look in looks]
    edges = np.column_stack(
        [
            *distances,
            np.sqrt(np.abs(gist[u] - gist[v])),
            *_contrast(pyramid, graph),
            *_outline(graph),
        ]
    )
    return Description(regions.astype(np.float32), edges.astype(np.float32), gist, looks)


def _centers(length: int) -> NDArray[Any]:
    return (np.arange(length, dtype=np.float32) + 0.5) / length


@lru_cache(4)
def _coordinates(height: int, width: int) -> Floats:
    x, y = np.meshgrid(_centers(width), _centers(height))
    return np.dstack([x, y, x * x, y * y, x * y])


def _bands(segments: NDArray[Any], axis: int) -> Floats:
    """Each region's share in each of a few horizontal (0) or vertical (1) bands."""
    return histograms(segments, np.expand_dims(np.arange(_BANDS), 1 - axis), _BANDS)


def _shape(graph: RegionGraph, rows: Floats) -> NDArray[Any]:
    # A large segment map of the user's own needs no coordinates as fine as itself.
    height, width = np.minimum(graph.segments.shape, 512)
    x, y, xx, yy, xy = means(graph.segments, _coordinates(height, width)).T
    spread = np.sqrt(np.maximum([xx - x * x, yy - y * y], 0)).T
    boxes = bounding_boxes(graph.segments)
    left, top, right, bottom = boxes.T
    level = graph.along_boundaries(graph.crossing_axes == 0) * graph.boundaries
    return np.column_stack(
        [
            *(x, y, np.abs(x - 0.5), spread, np.log(spread + 0.003), boxes),
            (xy - x * y) / (spread.prod(axis=1) + 1e-4),
            *(top == 0, bottom == 1, (left == 0) | (right == 1)),
            np.log((graph.perimeters + 1) / np.sqrt(graph.sizes)),
            graph.sizes / graph.segments.size / ((right - left) * (bottom - top)),
            np.bincount(graph.edges.ravel(), level.repeat(2), len(graph)) / (graph.perimeters + 1),
            np.sqrt(rows.reshape(len(rows), 8, -1).sum(axis=2)),
        ]
    )


def _above_and_below(graph: RegionGraph, values: NDArray[Any]) -> list[NDArray[Any]]:
    """The mean values of the regions that each one rests on, and of those that rest on it."""
    upper, lower = graph.segments.ravel()[graph.crossings[:, graph.crossing_axes == 0]]
    rests_on = sparse.coo_array((np.ones(len(upper)), (upper, lower)), shape=(len(graph),) * 2)
    weighted = np.column_stack([values, np.ones(len(values))])
    return [_mean(touching @ weighted, values) for touching in (rests_on, rests_on.T)]


def _in_line(
    graph: RegionGraph, values: NDArray[Any], rows: Floats, columns: Floats
) -> list[NDArray[Any]]:
    """The mean values level with each region, and in its columns over and under it."""
    weighted = np.column_stack([values, np.ones(len(values))])
    weighted *= graph.sizes[:, None] / graph.segments.size
    band = (rows @ np.arange(_BANDS)).round().astype(int)
    own = columns[:, :, None] * weighted[:, None]
    cells = np.zeros((_BANDS, *own.shape[1:]))
    add_rows(band, own.reshape(len(own), -1), cells.reshape(_BANDS, -1))
    over = np.cumsum(cells, axis=0) - cells
    under = cells.sum(axis=0) - over - cells
    stacked = [(columns[:, None] @ side[band])[:, 0] for side in (over, under)]
    return [_mean(sums, values) for sums in (rows @ (rows.T @ weighted), *stacked)]


def _mean(sums: NDArray[Any], fallback: NDArray[Any]) -> NDArray[Any]:
    """Divides by the last column. Where there was nothing to add, a region stands in itself."""
    mean: NDArray[Any] = (sums[:, :-1] + 1e-6 * fallback) / (sums[:, -1:] + 1e-6)
    return mean


def _at_crossings(graph: RegionGraph, shape: Sequence[int]) -> NDArray[Any]:
    """The two cells of each crossing, as flat indices into a map of another shape."""
    height, width = graph.segments.shape
    y, x = graph.crossing_places
    rows, columns = np.arange(height) * shape[0] // height, np.arange(width) * shape[1] // width
    cells: NDArray[Any] = (rows * shape[1]).take(y) + columns.take(x)
    return cells


def _contrast(pyramid: Pyramid, graph: RegionGraph) -> list[NDArray[Any]]:
    """How strong the step across each boundary is, and how evenly strong."""
    colors = pyramid.halved
    first, second = colors.reshape(-1, 3).take(_at_crossings(graph, colors.shape), axis=0)
    change = (second - first).T.copy()
    step = np.sqrt(np.abs(change))
    upright = graph.crossing_axes == 0
    values = [*step, step.sum(axis=0) < 3, upright * np.tanh(change[0] / 20)]
    for level in pyramid.levels:
        cells = _at_crossings(graph, level.dx.shape)
        dx, dy = level.dx.take(cells).sum(axis=0), level.dy.take(cells).sum(axis=0)
        across, along = np.abs(np.where(upright, (dy, dx), (dx, dy)))
        values += [np.log1p(across), np.log1p(along), across < 4]
    return [graph.along_boundaries(value) for value in values]


def _outline(graph: RegionGraph) -> list[NDArray[Any]]:
    """The length, place, direction and straightness of each boundary."""
    height, unit = len(graph.segments), np.sqrt(graph.segments.size)
    y, x = graph.crossing_places[:, 0] / unit
    x, y, xx, yy, xy = (graph.along_boundaries(value) for value in (x, y, x * x, y * y, x * y))
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    gap = np.hypot(xx - yy, 2 * xy)
    shares = graph.boundaries[:, None] / graph.perimeters[graph.edges]
    return [
        np.log(graph.boundaries / unit),
        np.sqrt(np.sort(shares, axis=1)),
        y * unit / height,
        graph.along_boundaries(graph.crossing_axes == 0),
        (xx - yy) / (xx + yy + 1e-4),
        np.log(np.abs(xx + yy - gap) + 1e-5),
        np.log(xx + yy + gap + 1e-5),
    ]
