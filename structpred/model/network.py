"""The whole network: leaf layers, recursion and classifiers, for prediction and for training."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from structpred.backend import Array
from structpred.derivation import Gradient, Search, backpropagate
from structpred.errors import StructpredError
from structpred.layers import Backward, Dense, Layer, Parameter, Pass, cross_entropy_by_row
from structpred.losses import Term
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
        if run.integers is not None:
            search = replace(search, quantized=run.quantized("compose"))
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
        (batch, reference, scale), settings = shard, self.settings
        (search, wide), back_leaf_network = self(run, batch, reference)
        search = replace(search, line_search=settings.trainer.line_search)
        terms = settings.loss.terms(settings.decoder, search)
        if not terms:
            raise StructpredError(f"the loss {type(settings.loss).__name__} gave no term")
        weight = scale * settings.label_weight
        losses = [scale * term.value for term in terms]

        d_wide, d_vectors = None, [None] * len(terms)
        if self.tag:
            loss, d_wide = _classify(run, self.tag, wide, reference.tags, weight * batch.sizes)
            losses.append(loss)
        if self.label:
            loss, d_vectors = _classify_nodes(run, self.label, shard, terms, weight)
            losses.append(loss)

        parts = (
            backpropagate(term.derivation, term.d_pair_scores, term.d_merge_scores, d_nodes, scale)
            for term, d_nodes in zip(terms, d_vectors, strict=True)
        )
        gradient = functools.reduce(Gradient.add, parts)
        for name in recursion_parameters(settings):
            run.add_gradient(name, getattr(gradient, name))
        back_leaf_network(gradient.activations, 0 if d_wide is None else d_wide)
        return float(sum(losses))  # the only wait for the device


def _classify(
    run: Pass, head: Dense, x: Array, targets: Array, weights: Array
) -> tuple[Array, Array]:
    """The head's loss, and the gradient of `x`."""
    logits, back_head = head(run, x)
    losses, d_logits = cross_entropy_by_row(logits, targets, weights)
    return losses.sum(dtype=np.float64), back_head(d_logits)


def _classify_nodes(
    run: Pass, head: Dense, shard: Shard, terms: list[Term], weight: float
) -> tuple[Array, list[Array]]:
    """The loss on the labels of the leaves and the merges, and each term's `d_vectors`."""
    xp, leaves, merges = run.xp, shard.batch.n_leaves, shard.batch.n_merges
    found = [term.derivation for term in terms if term.learns_labels]
    leaf_vectors = terms[0].derivation.search.activations.leaves
    rows = [
        (leaf_vectors, shard.reference.labels[:leaves], shard.batch.sizes),
        *((each.merges.vectors[leaves:], *each.label_targets()) for each in found),
    ]
    x, targets, weights = map(xp.concatenate, zip(*rows, strict=True))
    loss, dx = _classify(run, head, x, targets, weight * weights)
    d_vectors = [run.backend.zeros(leaves + merges, x.shape[1]) for _ in terms]
    d_vectors[0][:leaves], start = dx[:leaves], leaves
    for term, d_nodes in zip(terms, d_vectors, strict=True):
        if term.learns_labels:
            d_nodes[leaves:], start = dx[start : start + merges], start + merges
    return loss, d_vectors
