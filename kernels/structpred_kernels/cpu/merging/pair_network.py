"""The network on the two regions of an edge."""

from typing import Any

import numpy as np

from ...jit import helper, unsigned
from ...records import LOG_SCALE, VOID, Floats, Graphs
from ..arithmetic import add_scaled, squash
from ..products import STRIP, add_row
from ..simd import LANES, load_whole, store, store_whole, total, zeros
from .state import Links, PaddedNetwork, Regions


@helper
def scaled_log(x: Any) -> Any:
    return np.float32(LOG_SCALE) * np.log(x)


@helper
def ends(links: Links, half: Any) -> Any:
    """The slot at a half-edge, and that at its other end."""
    return unsigned(links.end[unsigned(half)]), unsigned(links.end[unsigned(half ^ 1)])


@helper
def boundary_share(regions: Regions, links: Links, slot: Any, edge: Any) -> Any:
    return links.boundary[edge] / max(regions.perimeter[slot], links.boundary[edge])


@helper
def _pair(regions: Regions, links: Links, half: Any) -> Any:
    """What p follows from, with the region at `half` as the left child."""
    (a, b), edge = ends(links, half), unsigned(half >> 1)
    shares = boundary_share(regions, links, a, edge), boundary_share(regions, links, b, edge)
    rows = regions.as_left[a], regions.as_right[b], links.context[edge]
    return rows, shares, links.log_boundary[edge]


@helper
def _hidden(network: PaddedNetwork, pair: Any, d: int) -> Any:
    """Some lanes of p. The two log sizes are in `as_left` and `as_right`."""
    ((left, right, context), shares, log_boundary), weights = pair, network.geometry
    x = load_whole(context, d) + log_boundary * load_whole(weights[2], d)
    x = x + shares[0] * load_whole(weights[3], d) + shares[1] * load_whole(weights[4], d)
    return squash(x + (load_whole(left, d) + load_whole(right, d)), network.gain)


@helper
def score_both_ways(network: PaddedNetwork, regions: Regions, links: Links, edge: Any) -> Any:
    pair, mirrored = _pair(regions, links, 2 * edge), _pair(regions, links, 2 * edge + 1)
    forward = backward = zeros()
    for d in range(0, network.width, LANES):
        weights = load_whole(network.score, d)
        forward += weights * _hidden(network, pair, d)
        backward += weights * _hidden(network, mirrored, d)
    return total(forward), total(backward)


@helper
def compose(network: PaddedNetwork, regions: Regions, links: Links, half: Any, out: Floats) -> None:
    """p, with the region at `half` as the left child."""
    pair = _pair(regions, links, half)
    for d in range(0, len(out), LANES):
        store(out, d, _hidden(network, pair, d))


@helper
def project(network: PaddedNetwork, regions: Regions, slot: Any, vector: Floats) -> None:
    """Writes Wl c and Wr c."""
    for strip in range(len(network.left)):
        left = right = zeros(), zeros()
        for k in range(len(vector)):
            left = add_row(left, vector[k], network.left[strip, k])
            right = add_row(right, vector[k], network.right[strip, k])
        for out, sums in ((regions.as_left[slot], left), (regions.as_right[slot], right)):
            store_whole(out, strip * STRIP, sums[0])
            store_whole(out, strip * STRIP + LANES, sums[1])


@helper
def add_own_terms(network: PaddedNetwork, graphs: Graphs, regions: Regions, slot: Any) -> None:
    """Adds to the projections the region's size and, in a chain, the context at its ends."""
    regions.log_size[slot] = log_size = scaled_log(regions.size[slot])
    add_scaled(regions.as_left[slot], network.geometry[0], log_size)
    add_scaled(regions.as_right[slot], network.geometry[1], log_size)
    if graphs.ordered:
        add_scaled(regions.as_left[slot], graphs.outer[regions.first[slot], 0], 1)
        add_scaled(regions.as_right[slot], graphs.outer[regions.last[slot], 1], 1)


@helper
def is_wrong(regions: Regions, a: Any, b: Any) -> Any:
    first, second = regions.assembling[a], regions.assembling[b]
    return first != VOID and second != VOID and (first != second or first < 0)
