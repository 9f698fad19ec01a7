"""The features of fragments and their boundaries. None changes when an image is flipped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred_vision.regions import Floats

from .tallies import BINS, CROSSINGS, EDGE_SUMS, MOMENTS, REGION_SUMS, Tally

_EDGES_AT_ONCE = 100_000


class Shapes(NamedTuple):
    """Where fragments lie and how they spread, in units of the finest spacing."""

    sizes: NDArray[Any]  # [regions], in cells
    centers: NDArray[Any]  # [regions, 3]
    spreads: NDArray[Any]  # [regions, 3, 3]: covariances
    surfaces: NDArray[Any]  # [regions]: the area that each shares with others


def describe(tally: Tally, spacing: Sequence[float]) -> tuple[Floats, Floats, NDArray[Any]]:
    """The regions' features, the edges' features, and each edge's area."""
    steps = np.array(spacing)
    areas = tally.edges[:, :3] @ (steps.prod() / steps)
    shapes = _shapes(tally, steps, areas)
    maps = (tally.regions.shape[1] - MOMENTS) // REGION_SUMS
    sums = tally.regions[:, MOMENTS:].reshape(-1, maps, REGION_SUMS)
    values = _distribution(sums / shapes.sizes[:, None, None])
    regions = np.column_stack([values.reshape(len(values), -1), *_form(shapes, steps)])

    strengths = tally.edges[:, CROSSINGS + (maps - 2) * EDGE_SUMS + BINS] / 255
    strengths /= tally.edges[:, :3].sum(axis=1)
    around = np.bincount(tally.pairs.ravel(), (strengths * areas).repeat(2), len(regions))
    around = around / np.maximum(shapes.surfaces, 1)
    weakest = np.ones(len(regions))
    np.minimum.at(weakest, tally.pairs.ravel(), strengths.repeat(2).astype(float))
    regions = np.column_stack([regions, around, weakest]).astype(np.float32)

    def describe_edges(part: slice) -> Floats:
        ends = tally.pairs[part].T
        means = values[:, :, BINS - 1][ends]
        columns = [
            *_along_boundaries(tally.edges[part], maps, steps),
            *_arrangement(shapes, ends, areas[part]),
            *np.sort(means, axis=0),
            *np.sort(strengths[part] - around[ends], axis=0),
            *np.sort(strengths[part] - weakest[ends], axis=0),
        ]
        return np.column_stack(columns).astype(np.float32)

    edges = np.empty((len(areas), describe_edges(slice(0)).shape[1]), np.float32)
    for start in range(0, len(edges), _EDGES_AT_ONCE):
        part = slice(start, start + _EDGES_AT_ONCE)
        edges[part] = describe_edges(part)
    return regions, edges, areas


def _distribution(shares: NDArray[Any]) -> NDArray[Any]:
    """From mean sums: the share of values under each bin's end, their mean and their spread."""
    mean, square = shares[..., BINS : BINS + 1] / 255, shares[..., BINS + 1 : BINS + 2] / 255**2
    below = np.cumsum(shares[..., : BINS - 1], axis=-1).clip(0, 1)
    # The arcsine spreads out small shares, such as that of a hole in a membrane.
    parts = [np.arcsin(np.sqrt(below)), mean, np.sqrt(np.maximum(square - mean * mean, 0))]
    return np.concatenate(parts, axis=-1)


def _shapes(tally: Tally, steps: NDArray[Any], areas: NDArray[Any]) -> Shapes:
    sizes = tally.regions[:, 0]
    means = tally.regions[:, 1:MOMENTS] / sizes[:, None]
    centers, squares = means[:, :3], means[:, [[3, 6, 7], [6, 4, 8], [7, 8, 5]]]
    spreads = squares - centers[:, :, None] * centers[:, None] + np.eye(3) / 12
    surfaces = np.bincount(tally.pairs.ravel(), areas.repeat(2), len(sizes))
    return Shapes(sizes, centers * steps, spreads * np.outer(steps, steps), surfaces)


def _form(shapes: Shapes, steps: NDArray[Any]) -> list[NDArray[Any]]:
    volumes = np.log(shapes.sizes * steps.prod())
    radii = np.log(np.linalg.eigvalsh(shapes.spreads).clip(0.05)) / 2
    return [volumes, radii, volumes - radii.sum(axis=1), np.log1p(shapes.surfaces) - volumes]


def _along_boundaries(sums: Floats, maps: int, steps: NDArray[Any]) -> list[NDArray[Any]]:
    means = sums / sums[:, :3].sum(axis=1, keepdims=True)
    by_map = means[:, CROSSINGS:].reshape(-1, maps, EDGE_SUMS)
    return [
        _distribution(by_map).reshape(len(means), maps * (BINS + 1)),
        (by_map[..., BINS] - by_map[..., BINS + 2]) / 255,
        means[:, :3] @ np.log(steps),  # how much of it lies between thick sections
        *([means[:, 3:CROSSINGS] / 255] if maps > 3 else []),
    ]


def _arrangement(shapes: Shapes, ends: NDArray[Any], areas: NDArray[Any]) -> list[NDArray[Any]]:
    """Whether two fragments continue each other, as the parts of one tube do."""
    offsets = shapes.centers[ends[1]] - shapes.centers[ends[0]]
    squares = (offsets * offsets).sum(axis=1) + 0.01
    spreads = shapes.spreads[ends]
    traces = np.einsum("seii->se", spreads)
    along = np.einsum("sei,ei->se", np.einsum("seij,ej->sei", spreads, offsets), offsets) / squares
    across = np.maximum(traces - along, 0.1)
    return [
        np.log(areas),
        *np.sort(np.sqrt(areas / shapes.surfaces[ends]), axis=0),
        *np.sort(along / traces, axis=0),
        *np.sort(np.log(areas / across), axis=0),
        np.log(squares / (along.sum(axis=0) + 0.1)),
        np.einsum("eij,eij->e", *spreads) / traces.prod(axis=0),
    ]
