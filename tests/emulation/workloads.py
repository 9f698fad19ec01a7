"""The launches, syncs and transfers of a prediction and of a training step."""

import sys
from contextlib import contextmanager
from dataclasses import fields

import numpy as np

import structpred as sp

from . import fake_cupy
from .counting import Counts, counted

# The default depth, decoder and loss. Narrow layers keep the emulation quick, and change no count.
NARROW = {"width": 8, "hidden": 8, "embedding": 8, "edge_width": 4, "holdout": 0}


@contextmanager
def emulated():
    """Makes the device "cuda" the emulation, even where there is a GPU."""
    real = sys.modules.get("cupy")
    sys.modules["cupy"] = fake_cupy
    sp.get_backend.cache_clear()
    try:
        yield "cuda"
    finally:
        del sys.modules["cupy"]
        sys.modules.update({"cupy": real} if real else {})
        sp.get_backend.cache_clear()


def sentences(count, words=25):
    random = np.random.default_rng(0)
    spans = [(0, words), *((start, start + 3) for start in range(0, words - 3, 4))]
    inputs = [sp.Chain(lookups=random.integers(1, 50, (words, 3))) for _ in range(count)]
    correct = [
        sp.CorrectTrees.from_spans(
            words, spans, random.integers(0, 3, len(spans)), random.integers(0, 3, words)
        )
        for _ in range(count)
    ]
    return inputs, correct


def graphs(count, side=5):
    random = np.random.default_rng(0)
    grid = np.arange(side * side).reshape(side, side)
    edges = np.concatenate([np.stack([g[:-1].ravel(), g[1:].ravel()], 1) for g in (grid, grid.T)])
    inputs = [
        sp.Graph(random.random((grid.size, 4)), edges, edge_features=random.random(len(edges)))
        for _ in range(count)
    ]
    groups = grid.ravel() * 3 // grid.size
    return inputs, [sp.CorrectTrees.from_groups(groups, ["a", "b", "c"]) for _ in inputs]


def count_prediction(inputs, correct):
    """One batch, with the weights already on the device."""
    model = sp.Model(device="cpu", epochs=1, **NARROW).fit(inputs[:2], correct[:2])
    with emulated() as model.device:
        model.predict(inputs[:1])
        with counted() as counts:
            model.predict(inputs)
    return counts


def count_step(inputs, correct, shards=2):
    """The second step of Adam over so many shards, with its share of the work of an epoch."""
    settings = {"shard_leaves": sum(map(len, inputs)) // shards, "shards_per_step": shards}
    totals = []
    with emulated() as device:
        sp.get_backend(device)
        for epochs in (1, 2):
            with counted() as counts:
                sp.Model(device=device, epochs=epochs, **NARROW, **settings).fit(inputs, correct)
            totals.append(counts)
    return Counts(
        *(getattr(totals[1], f.name) - getattr(totals[0], f.name) for f in fields(Counts))
    )
