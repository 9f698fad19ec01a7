"""The whole network: leaf layers, recursion and classifiers, for prediction and for training."""

import math
from typing import NamedTuple

import numpy as np

from structpred.backend import Array
from structpred.derivation import Activations, Search, backpropagate
from structpred.layers import Backward, Dense, Layer, Parameter, Pass, cross_entropy
from structpred.losses import merge_labels
from structpred.structures.batch import Batch, Layout
from structpred.structures.reference import Reference
from structpred_kernels.records import GEOMETRY_FEATURES, Network

from .alternatives import entry_logits
from .leaf_network import LeafNetwork
from .settings import Resolved
from .unpacking import Decoded


class Shard(NamedTuple):
    """A part of the training data."""

    batch: Batch
    reference: Reference
    scale: float  # turns its summed loss into its estimate of the mean loss of an example


def recursion_parameters(settings: Resolved) -> dict[str, Parameter]:
    width = settings.width
    return {
        "compose": Parameter((width, 2 * width), 0.4 / math.sqrt(width)),
        "score": Parameter((width,), 0.5 / math.sqrt(width)),
        **({"geometry": Parameter((GEOMETRY_FEATURES, width), 0.1)} if settings.geometry else {}),
    }


def recursion(settings: Resolved, compose: Array, score: Array, geometry: Array) -> Network:
    gain = np.float32(1 if settings.activation == "tanh" else 0.5)
    return Network(compose, score, geometry, gain, np.float32(settings.carry), settings.width)


class TreeNetwork(Layer):
    def __init__(
        self, settings: Resolved, layout: Layout, ids: int, classes: int, tags: int
    ) -> None:
        self.settings = settings
        self.leaf_network = LeafNetwork(layout, ids, settings)
        self.label = Dense("label", settings.width, classes, scale=0.3) if classes else None
        self.tag = Dense("tag", self.leaf_network.outputs, tags, scale=0.3) if tags else None

    def parameters(self) -> dict[str, Parameter]:
        return super().parameters() | recursion_parameters(self.settings)

    def forward(
        self, run: Pass, batch: Batch, reference: Reference | None = None
    ) -> tuple[tuple[Search, Array], Backward]:
        """The search that the batch poses, and the leaves' wide vectors."""
        (activations, wide), backward = self.leaf_network(run, batch)
        settings, weights = self.settings, run.weights
        unused = run.backend.zeros(GEOMETRY_FEATURES, settings.width)
        geometry = weights["geometry"] if settings.geometry else unused
        network = recursion(settings, weights["compose"], weights["score"], geometry)
        search = Search(run.backend, batch, network, activations, reference, reference is not None)
        return (search, wide), backward

    def decode(self, run: Pass, batch: Batch) -> Decoded:
        (search, wide), _ = self(run, batch)
        found = self.settings.decoder.decode(search)
        logits = self.label(run, found.merges.vectors)[0] if self.label else None
        labels = None if logits is None else logits.argmax(axis=1)
        tags = self.tag(run, wide)[0].argmax(axis=1) if self.tag else None
        chart_logits = entry_logits(run, found.chart, self.label, logits)
        return Decoded(found.merges, labels, tags, found.chart, chart_logits)

    def objective(self, run: Pass, shard: Shard) -> float:
        """The loss of a shard. Its gradient is added to the pass."""
        batch, reference, scale = shard
        settings, leaves = self.settings, batch.n_leaves
        (search, wide), back_leaf_network = self(run, batch, reference)

        loss = 0.0

        def classify(head: Dense | None, x: Array, targets: Array, weights: Array) -> Array:
            nonlocal loss
            if head is None:
                return run.xp.zeros_like(x)
            logits, back_head = head(run, x)
            value, d_logits = cross_entropy(
                logits, targets, weights * (scale * settings.label_weight)
            )
            loss += value
            return back_head(d_logits)

        start = search.activations
        d_wide = classify(self.tag, wide, reference.tags, batch.sizes)
        d_leaves = classify(self.label, start.leaves, reference.labels[:leaves], batch.sizes)
        total = Activations(
            d_leaves, run.xp.zeros_like(start.context), run.xp.zeros_like(start.outer)
        )
        for derivation, value, d_scores in settings.loss.terms(settings.decoder, search):
            loss += scale * value
            vectors = derivation.merges.vectors
            d_vectors = run.xp.zeros_like(vectors)
            if self.label:
                targets, weights = merge_labels(search, derivation)
                d_vectors[leaves:] = classify(self.label, vectors[leaves:], targets, weights)
            gradient = backpropagate(search, derivation, scale * d_scores, d_vectors)
            for summed, part in zip(total, gradient.activations, strict=True):
                summed += part
            for name in ("compose", "score", "geometry"):
                if name in run.weights:
                    run.add_gradient(name, getattr(gradient, name))
        back_leaf_network(total, d_wide)
        return loss
