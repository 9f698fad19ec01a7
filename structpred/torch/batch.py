"""Inputs packed for a `TreeLayer`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

from structpred.backend import Array, Backend, get_backend
from structpred.errors import StructpredError
from structpred.model.examples import check_examples
from structpred.structures.batch import Batch, Layout, pack, split_by_cost
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Input
from structpred.structures.reference import Reference, pack_references, resolve

R = TypeVar("R")

# Parts depend on the inputs alone, so that no sum depends on the number of cores.
LEAST_PART_LEAVES, MOST_PARTS = 200, 16


class Part(NamedTuple):
    """A run of a batch's inputs that one thread works on."""

    trees: Array
    leaves: slice
    edges: slice
    merges: slice
    host: Batch
    packed: Batch  # on the device, as `reference` is
    reference: Reference | None


class TreeBatch:
    """Inputs packed on a device. Leaves and edges are numbered through the batch.

    Args:
        inputs: All `Graph`s or all `Chain`s.
        correct: Each input's correct trees, if a loss is wanted.
        device: Where the tensors are, and where the kernels run.

    Attributes:
        features: [leaves, any], unscaled, for an encoder to read.
        lookups: [leaves, any]: the ids of learned vectors.
        edge_features: [edges, any], unscaled.
        edges: [edges, 2]: the two leaves of each edge.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        correct: Sequence[CorrectTrees] | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        if not inputs:
            raise StructpredError("a batch needs at least one input")
        Layout.shared_by(inputs)
        if correct is not None:
            check_examples(inputs, correct)
        self.inputs, self.device = inputs, torch.empty(0, device=device).device
        self._host = pack(inputs)
        with _on(self.device) as backend:
            packed = backend.put(self._host)
            self._parts = [self._part(backend, packed, run, correct) for run in self._runs()]
        self.features = from_dlpack(packed.features).float()
        self.edge_features = from_dlpack(packed.edge_features).float()
        self.lookups = from_dlpack(packed.lookups).long()
        self.edges = from_dlpack(packed.edges).long()

    def _runs(self) -> list[Array]:
        leaves, most = (
            np.diff(self._host.leaf_offsets),
            MOST_PARTS if self.device.type == "cpu" else 1,
        )
        count = min(max(int(leaves.sum()) // LEAST_PART_LEAVES, 1), most)
        count = 1 << count.bit_length() - 1  # a power of two shares out evenly
        return split_by_cost(np.arange(len(leaves)), leaves, np.ceil(leaves.sum() / count))

    def _part(
        self, backend: Backend, whole: Batch, trees: Array, correct: Sequence[CorrectTrees] | None
    ) -> Part:
        host, packed, first, end = self._host, whole, int(trees[0]), int(trees[-1]) + 1
        leaves, edges = (
            slice(int(offsets[first]), int(offsets[end]))
            for offsets in (host.leaf_offsets, host.edge_offsets)
        )
        inputs, reference = [self.inputs[tree] for tree in range(first, end)], None
        if len(trees) < host.n_trees:
            host = pack(inputs)
            packed = backend.put(host)
        if correct is not None:
            references = [resolve(self.inputs[tree], correct[tree]) for tree in range(first, end)]
            reference = backend.put(pack_references(references))
        merges = slice(leaves.start - first, leaves.stop - end)
        return Part(trees, leaves, edges, merges, host, packed, reference)

    def _map(self, function: Callable[[Backend, int, Part], R]) -> list[R]:
        """Runs `function` on each part and its number: on all cores, or on the GPU."""
        with _on(self.device) as backend:
            return backend.map(lambda each: function(backend, *each), enumerate(self._parts))


@contextmanager
def _on(device: torch.device) -> Iterator[Backend]:
    if device.type == "cpu":
        yield get_backend("cpu")
    elif device.type == "cuda":
        backend = get_backend("cuda")
        with backend.xp.cuda.Device(device.index):
            yield backend
    else:
        raise StructpredError(f"the kernels run on cpu and cuda, not on {device.type}")
