"""The network on pairs of regions, as array code. Each device's kernels have it as a loop."""

import numpy as np

from structpred.backend import Array, backend_of, namespace
from structpred_kernels.records import LOG_SCALE, Network


def activate(network: Network, x: Array) -> Array:
    if network.gain == 1:
        return namespace(x).tanh(x)
    return 1 - network.gain + network.gain * namespace(x).tanh(network.gain * x)


def pair_geometry(sizes: Array, perimeters: Array, boundary: Array) -> Array:
    """[pairs, 5], from both sides' `sizes` and `perimeters` [pairs, 2] and what they share."""
    xp, boundary = namespace(sizes), boundary[:, None]
    logs = LOG_SCALE * xp.log(xp.concatenate([sizes, boundary], axis=1))
    shares = boundary / xp.maximum(perimeters, boundary)
    return xp.concatenate([logs, shares], axis=1).astype(np.float32, copy=False)


def hidden_vectors(
    network: Network, left: Array, right: Array, context: Array, geometry: Array = None
) -> Array:
    """p = f(Wl c1 + Wr c2 + context), where `left` and `right` [pairs, n] are the two products."""
    x = left + right
    x += context
    if geometry is not None:
        x += backend_of(x).product(geometry, network.geometry)
    return activate(network, x)


def scores_of(network: Network, hidden: Array) -> Array:
    """v . p for each row. Not by BLAS, whose rounding would break ties by a row's place."""
    return backend_of(hidden).product(hidden, network.score[:, None])[:, 0]


def parent_vectors(
    network: Network, hidden: Array, left: Array, right: Array, left_share: Array
) -> Array:
    """`hidden` with the mean of the children's vectors, `left` and `right`, carried into it."""
    mean = right + left_share[:, None] * (left - right)
    return hidden + network.carry * (mean - hidden)
