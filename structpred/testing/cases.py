"""Small random problems."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from structpred.backend import Device, get_backend, to_numpy
from structpred.derivation import Derivation, Search
from structpred.layers import Pass, Weights
from structpred.model import fitting
from structpred.model.settings import ModelSettings
from structpred.model.shards import make_shard
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Chain, Graph, Input

from .gradients import check_gradient
from .plain import Nested

TINY = {"width": 7, "hidden": 6, "embedding": 5, "edge_width": 4, "shard_leaves": 10**6}


def random_example(
    random: np.random.Generator, leaves: int, *, chain: bool = False, awkward: bool = False
) -> tuple[Input, CorrectTrees]:
    """Makes an input whose features hint at its correct trees.

    Args:
        random: The source of randomness.
        leaves: The number of leaves.
        chain: Whether to make a `Chain`, and not a `Graph`.
        awkward: Whether it may have void leaves, disconnected groups and, as a graph, several
            components.

    Returns:
        The input and its correct trees.
    """
    groups = np.sort(random.integers(0, 3, leaves))
    if awkward:
        groups = np.where(random.random(leaves) < 0.3, random.integers(-1, 3, leaves), groups)
    features = np.eye(4)[groups] + 0.3 * random.standard_normal((leaves, 4))
    correct = CorrectTrees.from_groups(groups, ["a", "b", "c"], random.integers(0, 2, 3))
    if chain:
        if not awkward:
            spans = [
                (at[0], at[-1] + 1) for g in set(groups) for at in [np.flatnonzero(groups == g)]
            ]
            correct = CorrectTrees.from_spans(leaves, spans, ["x"] * len(spans), groups)
        return Chain(features, lookups=random.integers(0, 5, (leaves, 2))), correct
    path = [(i, i + 1) for i in range(leaves - 1) if not awkward or random.random() < 0.6]
    edges = [*path, *random.integers(0, leaves, (leaves // 2 if awkward else leaves, 2)).tolist()]
    graph = Graph(
        features,
        edges,
        edge_features=random.standard_normal((len(edges), 2)),
        sizes=random.uniform(0.5, 2, leaves),
        boundaries=random.uniform(0.5, 2, len(edges)),
    )
    return graph, correct


@dataclass
class Case:
    """A batch of examples and a tiny network with random weights."""

    inputs: list[Input]
    correct: list[CorrectTrees]
    settings: dict[str, Any]
    device: Device = "cpu"
    seed: int = 0

    def __post_init__(self) -> None:
        settings = ModelSettings().updated(TINY, self.settings)
        start = fitting.untrained(settings, self.inputs, self.correct, self.seed)
        self.backend, self.schema = get_backend(self.device), start.schema
        noise = np.random.default_rng(self.seed).normal(0, 0.3, len(start.weights.flat))
        self.weights = Weights(
            start.weights.shapes, (start.weights.flat + noise).astype(np.float32)
        )
        self.shard = self.backend.put(make_shard(self.schema, self.inputs, self.correct))

    @classmethod
    def random(
        cls, sizes: list[int], settings: dict[str, Any], device: Device, seed: int, **kind: bool
    ) -> "Case":
        random = np.random.default_rng(seed)
        examples = [random_example(random, size, **kind) for size in sizes]
        return cls([e[0] for e in examples], [e[1] for e in examples], settings, device, seed)

    def search(self, *, training: bool = True) -> Search:
        run = Pass(self.backend, self.weights.to(self.backend))
        reference = self.shard.reference if training else None
        search: Search = self.schema.network(run, self.shard.batch, reference)[0][0]
        return search

    def alone(self, index: int) -> "Case":
        """One example in a batch of its own, under the same network."""
        case = copy.copy(self)
        case.inputs, case.correct = [self.inputs[index]], [self.correct[index]]
        case.shard = self.backend.put(make_shard(self.schema, case.inputs, case.correct))
        return case

    def count_wrong_merges(self) -> int:
        return int(self.schema.settings.decoder.decode(self.search()).wrong.sum())

    def objective(self, run: Pass) -> float:
        return self.schema.network.objective(run, self.shard)

    def gradient(self, weights: Weights) -> tuple[float, Any]:
        """The loss and its flat gradient, without dropout."""
        gradients = Weights.zeros(weights.shapes).to(self.backend)
        loss = self.objective(Pass(self.backend, weights.to(self.backend), gradients))
        return loss, to_numpy(gradients.flat)

    def check_gradient(self) -> None:
        """Holds the CPU to finite differences, and this case's device to the CPU."""
        on_cpu = replace(self, device="cpu")
        check_gradient(on_cpu.objective, on_cpu.weights)
        for found, wanted in zip(*(c.gradient(c.weights) for c in (self, on_cpu)), strict=True):
            assert_allclose(found, wanted, rtol=1e-3, atol=1e-3, err_msg="against the CPU")

    def merges(self, derivation: Derivation) -> list[dict[int, tuple[Nested, Nested]]]:
        """For each input, its merges in order, by their numbers in the batch."""
        nodes: list[Nested] = [leaf for item in self.inputs for leaf in range(len(item))]
        owners = [index for index, item in enumerate(self.inputs) for _ in range(len(item))]
        merge_owners = [
            index for index, item in enumerate(self.inputs) for _ in range(len(item) - 1)
        ]
        found: list[dict[int, tuple[Nested, Nested]]] = [{} for _ in self.inputs]
        children = to_numpy(derivation.merges.children)
        assert len(set(children.ravel().tolist())) == children.size, "a node has two parents"
        for merge, ((a, b), owner) in enumerate(zip(children.tolist(), merge_owners, strict=True)):
            assert 0 <= min(a, b) <= max(a, b) < len(nodes), "a child comes after its parent"
            assert owners[a] == owners[b] == owner, "a merge reaches into another tree"
            found[owner][merge] = nodes[a], nodes[b]
            nodes.append(found[owner][merge])
            owners.append(owner)
        return found
