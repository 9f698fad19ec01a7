"""The problem that a batch poses to a decoder."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structpred.backend import Array, Backend
from structpred.structures.batch import Batch
from structpred.structures.reference import Reference
from structpred_kernels.cpu.quantized import Quantized
from structpred_kernels.records import GEOMETRY_FEATURES, Merges, Network, Pairs

HELD = -1e6
"""The cost of a wrong merge that holds a search to the correct trees (constrained decoding)."""


class Activations(NamedTuple):
    """What the recursive network starts from, or the gradient of that."""

    leaves: Array  # [leaves, n]
    context: Array  # [edges, n], the bias included
    outer: Array  # [leaves, 2, n] in a chain: context from just before and after each leaf


@dataclass(frozen=True)
class Search:
    """A batch of inputs with the network that scores their merges.

    Leaves, edges and merges are numbered through the batch, input after input. Nodes are
    numbered as all leaves, then all merges. Arrays are on the backend's device.

    Attributes:
        backend: The device. `backend.xp` is its array library, NumPy or CuPy.
        batch: The inputs. It has the counts `n_trees`, `n_leaves` and `n_merges`, and the arrays
            `edges` [edges, 2], `tree_of_leaf` [leaves], `sizes` [leaves] and `boundaries` [edges].
        network: The weights of the recursion.
        activations: The leaves' vectors and the edges' context.
        reference: The correct trees, in training.
        recording: Whether the scored pairs are wanted, as they are for backpropagation.
        line_search: Whether the trainer searches along lines, as L-BFGS does. A loss should
            then leave out whatever jumps as the weights move.
        quantized: `network.compose` in integers, where the CPU's kernels may use it so.
    """

    backend: Backend
    batch: Batch
    network: Network
    activations: Activations
    reference: Reference | None = None
    recording: bool = False
    line_search: bool = False
    quantized: Quantized | None = None

    @property
    def groups(self) -> Array:
        """[leaves]: a number for each leaf's lowest correct group, or -1 where it is void."""
        return self._correct.hierarchy.group

    @cached_property
    def merge_offsets(self) -> Array:
        """[trees + 1]: where each tree's merges begin."""
        offsets = self.batch.leaf_offsets
        return offsets - self.backend.xp.arange(len(offsets), dtype=np.int32)

    @cached_property
    def tree_of_merge(self) -> Array:
        """[merges]: the input that each merge belongs to."""
        return owners(self.backend, self.merge_offsets, self.batch.n_merges)

    def sum_by_tree(self, values: Array) -> Array:
        """Adds up `values` [merges] within each tree, which gives [trees]."""
        return sum_runs(self.backend, self.merge_offsets, values)

    @property
    def _correct(self) -> Reference:
        assert self.reference is not None, "only a search in training has correct trees"
        return self.reference

    def empty_merges(self) -> Merges:
        """Room for a kernel's merges, with the leaves' vectors filled in."""
        backend, batch = self.backend, self.batch
        vectors = backend.floats(batch.n_leaves + batch.n_merges, self.network.width)
        vectors[: batch.n_leaves] = self.activations.leaves
        count = batch.n_merges
        return Merges(backend.ints(count, 2), backend.floats(count), backend.ints(count), vectors)

    def empty_pairs(self, offsets: Array, count: int) -> Pairs:
        """Room for a kernel to record `count` pairs, each tree's from `offsets` [trees + 1]."""
        ints, floats = self.backend.ints, self.backend.floats
        return Pairs(
            offsets,
            children=ints(count, 2),
            node=ints(count),
            hidden=floats(count, self.network.width),
            span=ints(count, 2),
            geometry=floats(count, GEOMETRY_FEATURES),
            left_share=floats(count),
            boundary=floats(count),
            successor=ints(count),
        )


def owners(backend: Backend, offsets: Array, count: int) -> Array:
    """The run that each of `count` items is in, where the runs begin at `offsets`."""
    xp = backend.xp
    return xp.searchsorted(offsets[1:-1], xp.arange(count, dtype=np.int32), side="right")


def sum_runs(backend: Backend, offsets: Array, values: Array) -> Array:
    """The sum of each run. CuPy's `bincount` would do, but it waits for the device."""
    running = backend.xp.zeros(len(values) + 1)
    backend.xp.cumsum(values, dtype=np.float64, out=running[1:])
    at_offsets = running.take(offsets)
    return at_offsets[1:] - at_offsets[:-1]
