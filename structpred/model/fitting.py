"""Getting a model ready to train: its schema, first weights and classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from structpred.errors import StructpredError
from structpred.layers import Weights
from structpred.structures.batch import Layout, Scaling
from structpred.structures.correct import EMPTY, CorrectTrees, Label
from structpred.structures.inputs import Input

from .predictor import Predictor
from .schema import Schema
from .settings import ModelSettings

_MOST_NEW_LABELS = 0.1  # a larger share of unknown ones is another task, and takes full training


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
    if correct[0].grouped != old.schema.grouped:
        kinds = "spans or hierarchies", "groups"
        raise StructpredError(
            f"this model learned from {kinds[old.schema.grouped]}, "
            f"so it cannot be fine-tuned on {kinds[correct[0].grouped]}"
        )
    trained = old.schema.settings
    inherited = {k: v for k, v in trained if k not in ("decoder", "loss", "calibrated")}
    made = settings.resolved(old.schema.layout, old.schema.grouped, learned=inherited)
    chosen = settings.model_copy(update={name: getattr(made, name) for name, _ in settings})
    if changed := chosen.fixed_differences(trained):
        raise StructpredError(
            f"the weights depend on {' and '.join(changed)}, so a warm start cannot change that: "
            "keep the trained value, or train afresh"
        )
    schema = replace(
        old.schema,
        settings=made,
        classes=_classes(old.schema.classes, correct),
        tags=_distinct(old.schema.tags, (trees.tags for trees in correct)),
    )
    weights = Weights.initial(schema.network.parameters(), seed)
    for name, values in old.weights.state().items():
        weights[name][..., : values.shape[-1]] = values
    return Predictor(schema, weights)


def is_same_task(trained: Schema, correct: Sequence[CorrectTrees]) -> bool:
    """Whether a model knows nearly all of these labels, so that gentle fine-tuning is enough."""
    new = total = 0
    for known, lists in (
        (set(trained.classes), [trees.labels for trees in correct]),
        (set(trained.tags), [trees.tags for trees in correct]),
    ):
        counts = Counter(label for labels in lists for label in labels or ())
        del counts[None], counts[EMPTY]
        new += sum(count for label, count in counts.items() if label not in known)
        total += counts.total()
    return new <= _MOST_NEW_LABELS * total


def with_classes_renamed(old: Predictor, names: Mapping[Label, Label]) -> Predictor:
    """Classes that `names` lacks are dropped."""
    kept = [index for index, label in enumerate(old.schema.classes) if label in names]
    classes = [names[old.schema.classes[index]] for index in kept]
    if len(set(classes)) < len(classes):
        raise StructpredError("two classes cannot be given one name")
    schema, state = replace(old.schema, classes=classes), old.weights.state()
    for name in {"label.weight", "label.bias"} & state.keys():
        values = state.pop(name)
        state |= {name: values[..., kept]} if kept else {}
    return Predictor(schema, Weights.restore(schema.network.parameters(), state))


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
