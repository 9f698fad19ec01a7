"""The features of regions and of the boundaries between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structpred_vision.regions import Floats, RegionGraph, bounding_boxes, histograms, means
from structpred_vision.regions.loops import ORIENTATIONS

from . import appearance
from .appearance import Pyramid
from .textons import texton_responses

_BANDS = 24


def describe(
    pyramid: Pyramid, graph: RegionGraph, filters: Floats, scales: int
) -> tuple[Floats, Floats]:
    """The features of each region and of each edge, with texture at so many scales."""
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
    return regions.astype(np.float32), edges.astype(np.float32)


def _centers(length: int) -> NDArray[Any]:
    return (np.arange(length, dtype=np.float32) + 0.5) / length


def _bands(segments: NDArray[Any], axis: int) -> Floats:
    """Each region's share in each of a few horizontal (0) or vertical (1) bands."""
    return histograms(segments, np.expand_dims(np.arange(_BANDS), 1 - axis), _BANDS)


def _shape(graph: RegionGraph, rows: Floats) -> NDArray[Any]:
    # A large segment map of the user's own needs no coordinates as fine as itself.
    height, width = np.minimum(graph.segments.shape, 512)
    x, y = np.meshgrid(_centers(width), _centers(height))
    x, y, xx, yy, xy = means(graph.segments, np.dstack([x, y, x * x, y * y, x * y])).T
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
    np.add.at(cells, band, own)
    over = np.cumsum(cells, axis=0) - cells
    under = cells.sum(axis=0) - over - cells
    stacked = [np.einsum("rc,rcv->rv", columns, side[band]) for side in (over, under)]
    return [_mean(sums, values) for sums in (rows @ (rows.T @ weighted), *stacked)]


def _mean(sums: NDArray[Any], fallback: NDArray[Any]) -> NDArray[Any]:
    """Divides by the last column. Where there was nothing to add, a region stands in itself."""
    mean: NDArray[Any] = (sums[:, :-1] + 1e-6 * fallback) / (sums[:, -1:] + 1e-6)
    return mean


def _at_crossings(graph: RegionGraph, shape: Sequence[int]) -> NDArray[Any]:
    """The two cells of each crossing, as flat indices into a map of another shape."""
    height, width = graph.segments.shape
    y, x = np.divmod(graph.crossings, width)
    cells: NDArray[Any] = (y * shape[0] // height) * shape[1] + x * shape[1] // width
    return cells


def _contrast(pyramid: Pyramid, graph: RegionGraph) -> list[NDArray[Any]]:
    """How strong the step across each boundary is, and how evenly strong."""
    colors = np.asarray(pyramid.colors.reduce(2), np.float32)
    first, second = colors.reshape(-1, 3)[_at_crossings(graph, colors.shape)]
    step = np.sqrt(np.abs(second - first))
    upright = graph.crossing_axes == 0
    values = [*step.T, step.sum(axis=1) < 3, upright * np.tanh((second - first)[:, 0] / 20)]
    for level in pyramid.levels:
        cells = _at_crossings(graph, level.dx.shape)
        dx, dy = level.dx.take(cells).sum(axis=0), level.dy.take(cells).sum(axis=0)
        across, along = np.abs(np.where(upright, (dy, dx), (dx, dy)))
        values += [np.log1p(across), np.log1p(along), across < 4]
    return [graph.along_boundaries(value) for value in values]


def _outline(graph: RegionGraph) -> list[NDArray[Any]]:
    """The length, place, direction and straightness of each boundary."""
    height, width = graph.segments.shape
    unit = np.sqrt(graph.segments.size)
    y, x = np.array(np.divmod(graph.crossings[0], width)) / unit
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
