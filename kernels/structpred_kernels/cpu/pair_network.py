"""The network on the two regions of an edge."""

from typing import Any

import numpy as np

from ..jit import helper
from ..records import LOG_SCALE, VOID, Floats, Links, Network, Regions
from .arithmetic import ZERO, squash


@helper
def scaled_log(x: Any) -> Any:
    return np.float32(LOG_SCALE) * np.log(x)


@helper
def geometry(regions: Regions, links: Links, half: int) -> Any:
    """Both log sizes, the log boundary, and its share of each perimeter."""
    a, b, boundary = links.end[half], links.end[half ^ 1], links.boundary[half >> 1]
    return (
        regions.log_size[a],
        regions.log_size[b],
        scaled_log(boundary),
        boundary / max(regions.perimeter[a], boundary),
        boundary / max(regions.perimeter[b], boundary),
    )


@helper
def _shape_term(network: Network, shape: Any, d: int) -> Any:
    weights = network.geometry
    sizes = shape[0] * weights[0, d] + shape[1] * weights[1, d]
    return sizes + shape[2] * weights[2, d] + shape[3] * weights[3, d] + shape[4] * weights[4, d]


@helper
def score_both_ways(network: Network, regions: Regions, links: Links, edge: int) -> Any:
    a, b = regions.projected[links.end[2 * edge]], regions.projected[links.end[2 * edge + 1]]
    context, gain = links.context[edge], network.gain
    shape = geometry(regions, links, 2 * edge)
    mirrored = shape[1], shape[0], shape[2], shape[4], shape[3]
    forward = backward = ZERO
    for d in range(len(context)):
        ab = a[0, d] + b[1, d] + context[d] + _shape_term(network, shape, d)
        ba = b[0, d] + a[1, d] + context[d] + _shape_term(network, mirrored, d)
        forward += network.score[d] * squash(ab, gain)
        backward += network.score[d] * squash(ba, gain)
    return forward, backward


@helper
def compose(network: Network, regions: Regions, links: Links, half: int, out: Floats) -> None:
    """p, with the region at `half` as the left child."""
    a, b = regions.projected[links.end[half], 0], regions.projected[links.end[half ^ 1], 1]
    context, shape = links.context[half >> 1], geometry(regions, links, half)
    for d in range(len(out)):
        out[d] = squash(a[d] + b[d] + context[d] + _shape_term(network, shape, d), network.gain)


@helper
def is_wrong(regions: Regions, a: int, b: int) -> Any:
    first, second = regions.assembling[a], regions.assembling[b]
    return first != VOID and second != VOID and (first != second or first < 0)
