"""The estimator: inputs and correct trees in, trees out."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from structpred.backend import Array, get_backend, to_numpy
from structpred.errors import StructpredError
from structpred.layers import Weights, log_softmax
from structpred.storage import State
from structpred.structures.agreement import Agreement
from structpred.structures.correct import Label
from structpred.structures.tree import Forest
from structpred.training import hold_out, minimize
from structpred.training.job import Job

from . import fitting, saving, threshold
from .examples import as_examples, as_inputs, listed
from .parameters import Parameters
from .predictor import Predictor
from .schema import Schema
from .settings import ModelSettings
from .shards import join_shards, make_shards

Scorer: TypeAlias = Callable[[Forest], tuple[str, float]]
"""Scores the trees of the dev inputs: a figure's name, and its value, higher being better."""


class Model(Parameters):
    """A recursive network that learns to merge the leaves of graphs or chains into trees.

    It follows scikit-learn's conventions. Wherever a method takes `X`, that is one input or
    many, each a `Graph`, a `Chain` or a networkx graph. `y` gives each input its `CorrectTrees`,
    or just an array with a group id for each leaf.

    Args:
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        seed: Decides the first weights, the order of the data and the dropout.
        warm_start: Whether `fit` fine-tunes the weights that the model has, if any.
        **settings: Those of docs/settings.md, such as `width=32`, `decoder="greedy"`,
            `trainer=Adam(epochs=10)` or just `epochs=10`. Each is also an attribute.
    """

    predictor_: Predictor
    _is_stale: bool  # whether settings have changed since `predictor_` was made

    def fit(
        self,
        X: Any,
        y: Any,
        dev: tuple[Any, Any] | None = None,
        *,
        lookups: Any = None,
        pretraining: Mapping[str, Any] | None = None,
        job: Job | None = None,
    ) -> Self:
        """Trains, keeps the epoch that scores best on dev data, and sets the threshold there.

        Args:
            X: The inputs.
            y: Their correct trees or group ids.
            dev: `(X, y)`; by default, a held-out part of 100 inputs or more. In place of `y`, a
                function may score the inputs' `Forest` as `(name, value)`. It then chooses the
                epoch, and the threshold is left to `tune_threshold`.
            lookups: [ids, embedding] first values of the look-up table. Rows of 0 stay random.
            pretraining: Changes to the training settings, such as another `loss` or `trainer`,
                for a stage that runs first. Fine-tuning skips it.
            job: Progress reports, checkpoints and a Dask client.
        """
        inputs, correct = as_examples(X, y)
        earlier = self.predictor_ if self.warm_start and self.is_fitted else None
        if earlier is None:
            start = fitting.untrained(self.settings, inputs, correct, self.seed, lookups)
        else:
            start = fitting.continued(earlier, self.settings, inputs, correct, self.seed)
        if dev is None:
            held = {id(item) for item in hold_out(inputs, self.settings.holdout, self.seed)[1]}
            pairs = list(zip(inputs, correct, strict=True))
            dev = _unzipped([pair for pair in pairs if id(pair[0]) in held])
            inputs, correct = _unzipped([pair for pair in pairs if id(pair[0]) not in held])
        scorer: Any = dev[1]
        dev_inputs, agreement = listed(dev[0]), None
        if callable(scorer):
            dev_inputs = as_inputs(dev_inputs)
        elif dev_inputs:
            dev_inputs, dev_correct = as_examples(dev_inputs, scorer)
            agreement = Agreement(dev_inputs, dev_correct)
            # A cut that is yet to be tuned must not choose the epoch.
            is_untuned = earlier is None and self.settings.threshold is None
            scorer = agreement.of_trees if is_untuned else agreement
        start.schema.layout.check(dev_inputs)

        schema, weights = start.schema, start.weights
        shards = make_shards(schema, inputs, correct, self.seed)
        stages = {"training": schema}
        if pretraining and earlier is None:
            stages = {"pre-training": schema.updated(**pretraining), **stages}
        for title, stage in stages.items():
            trainer = stage.settings.trainer
            if earlier is not None and not fitting.is_same_task(earlier.schema, correct):
                trainer = trainer.updated(dict(trainer))  # as if all were chosen: no gentleness
            weights = minimize(
                stage.network.objective,
                shards,
                weights,
                trainer,
                device=self.device,
                seed=self.seed,
                validate=self._validation(stage, dev_inputs, scorer) if dev_inputs else None,
                fine_tune=earlier is not None,
                join=partial(join_shards, stage),
                job=job,
                title=title,
            )
        # Rounded now, so that a model predicts the same before and after it is saved.
        rounded = to_numpy(weights.flat).astype(schema.settings.precision).astype(np.float32)
        self._use(Predictor(schema, Weights(weights.shapes, rounded)))
        if agreement and schema.grouped:
            self.tune_threshold(dev_inputs, agreement.of_cut, job=job)
        return self

    def tune_threshold(self, X: Any, y: Any, *, job: Job | None = None) -> Self:
        """Sets `threshold_` to the value whose cut is best on dev data.

        It does nothing if the setting `threshold` is given, or if scores are not probabilities.

        Args:
            X: The dev inputs.
            y: Their groups, to minimize the variation of information. Or a function that scores
                their `Forest` as `(name, value)`, where `tree.cut()` takes the value on trial.
            job: Reports the result.
        """
        if self.settings.threshold is not None or not self._predictor().schema.settings.calibrated:
            return self
        inputs = listed(X)
        scorer = y if callable(y) else Agreement(*as_examples(inputs, y)).of_cut
        forest = self.predict(inputs)

        def score_at(value: float) -> float:
            trial = copy.copy(forest)
            trial.threshold = value
            return scorer(trial)[1]

        if (best := threshold.search(score_at, self.threshold_)) is not None:
            self.set_learned_threshold(best)
            (job or Job()).say(f"training: the best threshold on dev data is {best:g}")
        return self

    def set_learned_threshold(self, value: float) -> None:
        """Stores `value`, from a search of your own, as `threshold_` unless one is given."""
        if self.settings.threshold is None:
            predictor = self._predictor()
            self._use(Predictor(predictor.schema.updated(threshold=value), predictor.weights))

    def rename_classes(self, names: Mapping[Label, Label]) -> Self:
        """Gives classes the new labels in `names`, as before fine-tuning, and drops the others."""
        self._use(fitting.with_classes_renamed(self._predictor(), names))
        return self

    def set_params(self, **params: Any) -> Self:
        super().set_params(**params)
        self._is_stale = self.is_fitted
        return self

    def predict(self, X: Any) -> Forest:
        """A tree for each input of `X`."""
        return self._predictor().predict(as_inputs(X), get_backend(self.device))

    def transform(self, X: Any) -> list[Array]:
        """For each input of `X`, its nodes' vectors: [2 leaves - 1, width], the root last."""
        return [tree.vectors for tree in self.predict(X)]

    def score(self, X: Any, y: Any) -> float:
        """How well the trees of `X` agree with `y`, from 0 to 1.

        For groups it is the mean of the trees' purity and their cut's agreement, and for other
        hierarchies the share of nodes found. Label accuracy joins the mean where there are labels.
        """
        inputs, correct = as_examples(X, y)
        return Agreement(inputs, correct)(self.predict(inputs))[1]

    @property
    def is_fitted(self) -> bool:
        """Whether the model has weights, from `fit` or from a file."""
        return "predictor_" in vars(self)

    @property
    def threshold_(self) -> float:
        """The threshold of `tree.cut()`: the setting if given, else the learned one, else 0.5."""
        return self._predictor().schema.settings.threshold

    @property
    def settings_(self) -> ModelSettings:
        """The settings with which the model was fitted, with the choices that the data made."""
        made = self._predictor().schema.settings
        chosen = {name: getattr(made, name) for name in ModelSettings.model_fields}
        return ModelSettings.model_validate(chosen | {"threshold": self.settings.threshold})

    @property
    def classes_(self) -> Array:
        """The labels that nodes can get."""
        return self._predictor().class_array

    def label_probabilities(self, vectors: Array) -> Array:
        """[nodes, classes] probabilities of each of `classes_`, for [nodes, width] `vectors`."""
        predictor = self._predictor()
        head = predictor.schema.network.label
        if head is None:
            raise StructpredError("this model was trained without labels")
        run = predictor.run_on(get_backend("cpu"))
        return np.exp(log_softmax(head(run, to_numpy(vectors))[0]))

    def save(self, path: str | Path) -> None:
        """Writes the model to one safetensors file at `path`, which `structpred.load` opens."""
        saving.save(path, None, self.settings_.to_state(), self.seed, self.state())

    def state(self) -> State:
        """All that was learned, as JSON values and arrays."""
        predictor = self._predictor()
        weights = predictor.weights.state(predictor.schema.settings.precision)
        return {**predictor.schema.state(), "weights": weights}

    def restore(self, state: State) -> None:
        """Takes back the `state` of a model with the same settings."""
        schema = Schema.restore(self.settings, state)
        self._use(Predictor(schema, Weights.restore(schema.network.parameters(), state["weights"])))

    def _validation(
        self, schema: Schema, inputs: Any, scorer: Scorer
    ) -> Callable[[Weights], tuple[str, float]]:
        def validate(weights: Weights) -> tuple[str, float]:
            # A scorer may ask this model for probabilities, but a fit that fails changes nothing.
            before = dict(vars(self))
            self._use(Predictor(schema, weights))
            try:
                return scorer(self.predict(inputs))
            finally:
                self.__dict__ = before

        return validate

    def _use(self, predictor: Predictor) -> None:
        self.predictor_, self._is_stale = predictor, False

    def _predictor(self) -> Predictor:
        if not self.is_fitted:
            raise StructpredError("this model is not fitted yet: call fit first")
        if self._is_stale:
            schema = self.predictor_.schema.predicting_as(self.settings)
            self._use(Predictor(schema, self.predictor_.weights))
        return self.predictor_

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))


def _unzipped(pairs: list[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
