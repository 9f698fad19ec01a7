"""Getting a model ready to train: its schema, first weights and shards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from structpred.errors import StructpredError
from structpred.layers import Weights
from structpred.structures.batch import Layout, Scaling, split_by_cost
from structpred.structures.correct import EMPTY, CorrectTrees, Label
from structpred.structures.inputs import Input
from structpred.structures.reference import pack_references, resolve

from .network import Shard
from .predictor import Predictor, Schema
from .settings import ModelSettings


def check_examples(inputs: Sequence[Input], correct: Sequence[CorrectTrees]) -> None:
    if len(inputs) != len(correct) or not inputs:
        raise StructpredError(
            f"each input needs its correct trees, and there must be some: "
            f"got {len(inputs)} inputs and {len(correct)} CorrectTrees"
        )
    for index, (item, trees) in enumerate(zip(inputs, correct, strict=True)):
        Layout.of(item)
        if not isinstance(trees, CorrectTrees):
            raise StructpredError(f"expected CorrectTrees, not {type(trees).__name__}")
        if trees.n_leaves != len(item):
            raise StructpredError(
                f"input {index} has {len(item)} leaves, but its correct trees have {trees.n_leaves}"
            )
        if trees.grouped != correct[0].grouped:
            raise StructpredError("correct trees must all come from groups, or none of them")


def untrained(
    settings: ModelSettings,
    inputs: Sequence[Input],
    correct: Sequence[CorrectTrees],
    seed: int,
    lookups: Any = None,
) -> Predictor:
    """`lookups` are first values for the first rows of the look-up table."""
    layout = Layout.shared_by(inputs)
    grouped, given = correct[0].grouped, 0 if lookups is None else len(lookups)
    schema = Schema(
        settings.resolved(layout, grouped, sum(map(len, inputs))),
        layout,
        Scaling.fit(inputs),
        ids=max(given, 1 + max(int(i.lookups.max()) for i in inputs)) if layout.lookups else 0,
        classes=_classes([], correct),
        tags=_distinct([], (trees.tags for trees in correct)),
        grouped=grouped,
    )
    weights = Weights.initial(schema.network.parameters(), seed)
    _start_at_priors(weights, schema, correct)
    if lookups is not None:
        rows = weights["lookups"][:given]
        if rows.shape != np.shape(lookups):
            raise StructpredError(
                f"the given look-up vectors have {np.shape(lookups)[1]} numbers each, "
                f"but the model's have {rows.shape[1]}: set embedding to match"
            )
        rows[...] = np.where(np.any(lookups, axis=1, keepdims=True), lookups, rows)
    return Predictor(schema, weights)


def continued(
    old: Predictor,
    settings: ModelSettings,
    inputs: Sequence[Input],
    correct: Sequence[CorrectTrees],
    seed: int,
) -> Predictor:
    """A trained network, with room for the classes that are new in this data."""
    old.schema.layout.check(inputs)
    schema = replace(old.schema, settings=settings.resolved(old.schema.layout, old.schema.grouped))
    learned = old.weights.state()
    Weights.restore(schema.network.parameters(), learned)  # refuses another architecture
    schema = replace(
        schema,
        classes=_classes(schema.classes, correct),
        tags=_distinct(schema.tags, (trees.tags for trees in correct)),
    )
    weights = Weights.initial(schema.network.parameters(), seed)
    for name, values in learned.items():
        if name in weights:
            weights[name][..., : values.shape[-1]] = values
    return Predictor(schema, weights)


def make_shards(
    schema: Schema, inputs: Sequence[Input], correct: Sequence[CorrectTrees], seed: int
) -> list[Shard]:
    """Shards of about equal size. They depend on the seed, and not on the machine."""
    leaves = np.array([len(item) for item in inputs])
    schema.settings.decoder.vectors_needed(leaves, np.array([len(item.edges) for item in inputs]))
    order = np.random.default_rng(seed).permutation(len(inputs))
    if schema.layout.is_chain:
        order = order[np.argsort(leaves[order], kind="stable")]
    parts = split_by_cost(order, leaves, schema.settings.shard_leaves)
    scale = len(parts) / len(inputs)
    return [
        make_shard(schema, [inputs[i] for i in part], [correct[i] for i in part], scale)
        for part in parts
    ]


def make_shard(
    schema: Schema, inputs: Sequence[Input], correct: Sequence[CorrectTrees], scale: float = 1.0
) -> Shard:
    classes, tags = ({n: i for i, n in enumerate(names)} for names in (schema.classes, schema.tags))
    references = [resolve(*pair, classes, tags) for pair in zip(inputs, correct, strict=True)]
    return Shard(schema.batch(inputs), pack_references(references), scale)


def _start_at_priors(weights: Weights, schema: Schema, correct: Sequence[CorrectTrees]) -> None:
    """Without this, the first steps saturate the network in a rush to the commonest class."""
    labels = Counter(label for trees in correct for label in trees.labels or ())
    if not schema.grouped:  # the other nodes of the two trees that a margin compares
        labels[EMPTY] += sum(3 * trees.n_leaves - len(trees.parents) for trees in correct)
    tags = Counter(tag for trees in correct for tag in trees.tags or ())
    for head, names, counts in (("label", schema.classes, labels), ("tag", schema.tags, tags)):
        if names:
            logs = np.log1p([counts[name] for name in names])
            weights[f"{head}.bias"][...] = logs - logs.mean()


def _classes(known: list[Label], correct: Sequence[CorrectTrees]) -> list[Label]:
    labels = [trees.labels for trees in correct if trees.labels is not None]
    return _distinct(known, [*labels, [EMPTY] if labels and not correct[0].grouped else None])


def _distinct(known: list[Label], lists: Iterable[Sequence[Label | None] | None]) -> list[Label]:
    found = {label for labels in lists for label in labels or () if label is not None}
    return known + sorted(found - set(known), key=lambda label: (isinstance(label, str), label))
