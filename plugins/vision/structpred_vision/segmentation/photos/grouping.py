"""Cues to grouping that look past an edge's own two superpixels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred_vision.features.descriptors import Description
from structpred_vision.regions import Floats, RegionGraph
from structpred_vision.regions.loops import Array, compiled

_MOST_WITNESSES = 400  # regions that the statistics of a whole picture are taken from


def cues(graph: RegionGraph, described: Description) -> list[Floats]:
    """[edges] features that set each edge against its surroundings and the whole picture."""
    colors = described.regions[:, :3] * np.array([1, 4, 4], np.float32)
    shades, *textures = described.looks
    texture = np.hstack([textures[0], textures[1], textures[3]])
    looks = [colors, shades, described.gist[:, 3:8].astype(np.float32)]
    lengths = np.sqrt(graph.boundaries)
    return [
        *spread_distances(graph, [*looks, texture], lengths, [1, 3]),
        *spread_distances(graph, looks, lengths * likeness(described.edges[:, 0]), [3, 9]),
        *cooccurrence(graph, colors * 3),
        *cooccurrence(graph, np.hstack([colors * 1.5, shades, texture * 1.5])),
        *relative(graph, distances(graph, colors)),
        *relative(graph, distances(graph, texture)),
    ]


def embedding_cues(graph: RegionGraph, vectors: Floats) -> list[Floats]:
    """[edges] features from an encoder's [regions, width] vectors, alike for any subject."""
    shares = (graph.sizes / graph.segments.size).astype(np.float32)
    centered = _unit(vectors - shares @ vectors)
    witnesses = slice(None, None, -(-len(graph) // _MOST_WITNESSES))
    similarities = centered @ centered[witnesses].T
    profiles = similarities * np.sqrt(shares[witnesses])
    attention = _unit(np.sqrt(np.exp(5 * similarities) * shares[witnesses]))
    apart = distances(graph, centered)
    return [
        distances(graph, _unit(vectors)),
        apart,
        distances(graph, profiles),
        distances(graph, attention),
        *relative(graph, apart),
        *spread_distances(graph, [profiles], np.sqrt(graph.boundaries) * likeness(apart), [3, 9]),
    ]


def likeness(distances: Floats) -> Floats:
    """Weights from 1 down to 0, for [edges] distances on any scale."""
    weights: Floats = np.exp(distances * (-3 * len(distances) / (distances.sum() + 1e-9)))
    return weights


def distances(graph: RegionGraph, vectors: Floats) -> Floats:
    """[edges]: how far apart the [regions, any] vectors of each edge's ends are."""
    out = np.empty(len(graph.edges), np.float32)
    _distances(graph.edges, np.ascontiguousarray(vectors, np.float32), out)
    return out


def spread_distances(
    graph: RegionGraph, looks: Sequence[Floats], conductances: NDArray[Any], steps: Sequence[int]
) -> list[Floats]:
    """Distances across each edge, after each region's looks have spread to its neighbors.

    Texture that is coarser than a superpixel evens out, and the steps between objects remain.

    Args:
        graph: The regions.
        looks: Vectors, each [regions, any].
        conductances: [edges]: how freely the looks pass.
        steps: How many steps to take before each measurement.

    Returns:
        An [edges] array for each look at each measurement.
    """
    weights, own = conductances.astype(np.float32), conductances.sum() / max(len(conductances), 1)
    totals = np.bincount(graph.edges.ravel(), weights.repeat(2), len(graph)) + own + 1e-20
    kept, scale = np.float32(own), (1 / totals[:, None]).astype(np.float32)
    values, found = np.hstack(looks), []
    ends = np.cumsum([0, *(look.shape[1] for look in looks)]).tolist()
    for count in steps:
        for _ in range(count):
            spread = values * kept
            _add_neighbors(graph.edges, weights, values, spread)
            values = np.multiply(spread, scale, out=spread)
        found += [distances(graph, values[:, start:stop]) for start, stop in pairwise(ends)]
    return found


def cooccurrence(graph: RegionGraph, vectors: Floats) -> list[Floats]:
    """For each edge, how often regions that look like its two ends touch in this picture.

    Stripes and spots touch often, and two objects seldom (Isola et al., 2014).

    Returns:
        Two [edges] arrays: the log of that share, and of the share that chance would give.
    """
    step = 1 if len(graph) <= _MOST_WITNESSES else -(-2 * len(graph.edges) // _MOST_WITNESSES)
    witnesses, pairs = np.unique(graph.edges[::step], return_inverse=True)
    pairs, weights = pairs.reshape(-1, 2), np.sqrt(graph.boundaries[::step], dtype=np.float32)
    weights /= 2 * weights.sum()
    norms = (vectors * vectors).sum(axis=1)
    alike = 2 * vectors[witnesses] @ vectors.T
    alike -= norms
    alike -= norms[witnesses, None]
    np.exp(np.maximum(alike, -30, out=alike), out=alike)  # [witnesses, regions]
    beside, joint = np.zeros_like(alike), np.empty(len(graph.edges), np.float32)
    _add_neighbors(pairs, weights, alike, beside)
    _products(graph.edges, alike.T.copy(), beside.T.copy(), joint)
    marginal = np.log(beside.sum(axis=0) + 1e-6)
    return [np.log(joint + 1e-6), marginal[graph.edges].sum(axis=1)]


def relative(graph: RegionGraph, strengths: Floats) -> list[Floats]:
    """For [edges] strengths, their logs over the picture's mean and over each end's mean."""
    logs = np.log(strengths + 0.01)
    ends = graph.edges.ravel()
    means = np.bincount(ends, (logs * graph.boundaries).repeat(2), len(graph))
    u, v = (means / np.maximum(graph.perimeters, 1))[graph.edges.T]
    return [logs - logs.sum() / max(len(logs), 1), logs - np.minimum(u, v), logs - np.maximum(u, v)]


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    return unit


@compiled
def _add_neighbors(edges: Array, weights: Array, values: Array, out: Array) -> None:
    for edge in range(len(edges)):
        for side in range(2):
            total, other = out[edges[edge, side]], values[edges[edge, 1 - side]]
            weight = weights[edge]
            for k in range(len(total)):
                total[k] += weight * other[k]


@compiled
def _products(edges: Array, first: Array, second: Array, out: Array) -> None:
    for edge in range(len(edges)):
        a, b, total = first[edges[edge, 0]], second[edges[edge, 1]], np.float32(0)
        for k in range(len(a)):
            total += a[k] * b[k]
        out[edge] = total


@compiled
def _distances(edges: Array, vectors: Array, out: Array) -> None:
    for edge in range(len(edges)):
        a, b, total = vectors[edges[edge, 0]], vectors[edges[edge, 1]], np.float32(0)
        for k in range(len(a)):
            total += (a[k] - b[k]) * (a[k] - b[k])
        out[edge] = np.sqrt(total)
