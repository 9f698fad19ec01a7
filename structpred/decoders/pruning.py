"""Estimates of spans' scores from the leaf layers alone, by which most spans are ruled out.

They are the recursion to first order, so they need no training. A span's vector is estimated
from the context at its two ends, with the rest of the pair network's input at its mean over the
chain. That vector counts through its own score, and through the slope of its parent's.
"""

import numpy as np

from structpred.backend import Array
from structpred.derivation import Search, hidden_vectors
from structpred_kernels.records import ESTIMATE_LIMIT, Estimates

# Averaged over the inputs that are not known, tanh is flatter: near a clip of this slope.
_SLOPE = np.float32(0.3)


def span_budget(leaves: Array, breadth: float) -> Array:
    """How many spans of two leaves or more to search, in chains of these lengths."""
    return breadth * leaves**1.5


def estimate_spans(search: Search, projected: Array, breadth: float) -> Estimates:
    """The estimates for a batch of chains.

    Args:
        search: The chains and their network.
        projected: [leaves, 2, n]: each leaf's vector times Wl and Wr.
        breadth: As for `Beam`.
    """
    backend, batch, network = search.backend, search.batch, search.network
    xp, width, gain = backend.xp, network.width, network.gain
    leaves, context, outer = search.activations
    lengths, left = xp.diff(batch.leaf_offsets), batch.edges[:, 0]
    tree_of_edge = batch.tree_of_leaf.take(left)

    def mean(values: Array, trees: Array, counts: Array) -> Array:
        sums = backend.add_rows(backend.zeros(batch.n_trees, width), trees, values)
        return sums / xp.maximum(counts, 1).astype(np.float32)[:, None]

    # The merges of neighboring leaves stand in for all merges.
    sides = projected + outer
    pairs = hidden_vectors(network, sides[left, 0], sides[left + 1, 1], context)
    child = mean(pairs, tree_of_edge, lengths - 1) + mean(leaves, batch.tree_of_leaf, lengths)
    rest = (child / 2 @ network.compose).reshape(-1, 2, width).sum(axis=1)
    rest += mean(context, tree_of_edge, lengths - 1)
    ends = outer * (_SLOPE * gain)
    ends[:, 0] += (rest * (_SLOPE * gain)).take(batch.tree_of_leaf, axis=0)

    if gain != 1:  # the kernel's vectors lie between -1 and 1, as tanh's do
        pairs, leaves = ((vectors - (1 - gain)) / gain for vectors in (pairs, leaves))
    slope = gain * gain * (1 - mean(pairs * pairs, tree_of_edge, lengths - 1))
    halves = network.compose.reshape(width, 2, width).transpose(1, 2, 0)
    readout = xp.stack([(slope * network.score) @ half for half in halves], axis=1) + network.score
    # Without context, a span's ends say nothing. All spans then tie, and all are kept.
    informed = outer.take(batch.leaf_offsets[:-1], axis=0).any(axis=(1, 2))
    largest = xp.maximum(xp.abs(readout).sum(axis=2).max(axis=1), 1e-20)
    readout *= (informed * (ESTIMATE_LIMIT / largest))[:, None, None]

    budget = span_budget(lengths, breadth).astype(np.int32)
    tables = backend.ints(3, batch.longest, batch.n_leaves)
    return Estimates(xp.ascontiguousarray(leaves), ends, readout, budget, *tables)
