"""The estimator: inputs and correct trees in, trees out."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from structpred.backend import Array, Device, get_backend, to_numpy
from structpred.errors import StructpredError
from structpred.layers import Weights, log_softmax
from structpred.storage import State
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Input
from structpred.structures.metrics import agreement
from structpred.structures.tree import Forest
from structpred.training import hold_out, minimize
from structpred.training.job import Job

from . import fitting, saving
from .predictor import Predictor, Schema
from .settings import ModelSettings

# Scores the trees of the dev inputs: a figure's name, and its value, higher being better.
Judge = Callable[[Forest], tuple[str, float]]


class Model:
    """A recursive network that learns to merge the leaves of graphs or chains into trees.

    It follows scikit-learn's conventions. `settings` are those of docs/settings.md, such as
    `width=32`, `decoder="greedy"`, `trainer=Adam(epochs=10)` or just `epochs=10`. With
    `warm_start`, `fit` goes on from the weights that the model has.
    """

    predictor_: Predictor

    def __init__(
        self, *, device: Device = "auto", seed: int = 0, warm_start: bool = False, **settings: Any
    ) -> None:
        self.device, self.seed, self.warm_start = device, seed, warm_start
        self._given: dict[str, Any] = {}
        self.set_params(**settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = {"device": self.device, "seed": self.seed, "warm_start": self.warm_start}
        return {**own, **dict(self.settings), **self._given}

    def set_params(self, **params: Any) -> Self:
        """Settings take effect at the next `fit`."""
        for name in ("device", "seed", "warm_start"):
            setattr(self, name, params.pop(name, getattr(self, name)))
        given = self._given | params
        self.settings = ModelSettings().updated({k.replace("__", "."): v for k, v in given.items()})
        self._given = given
        return self

    def fit(
        self,
        inputs: Iterable[Input],
        correct: Iterable[CorrectTrees],
        dev: tuple[Sequence[Input], Sequence[CorrectTrees] | Judge] | None = None,
        *,
        lookups: Any = None,
        job: Job | None = None,
    ) -> Self:
        """Trains, and keeps the epoch that scores best on `dev`, or on a held-out part.

        `dev` is inputs with their correct trees, or with a function that judges their forest.
        `lookups` are first values for the look-up table's rows; rows of zeros stay random.
        """
        inputs, correct = _listed(inputs), _listed(correct)
        fitting.check_examples(inputs, correct)
        if self.warm_start and self.is_fitted:
            start = fitting.continued(self.predictor_, self.settings, inputs, correct, self.seed)
        else:
            start = fitting.untrained(self.settings, inputs, correct, self.seed, lookups)
        if dev is None:
            kept, held = hold_out(range(len(inputs)), self.settings.holdout, self.seed)
            dev = [inputs[i] for i in held], [correct[i] for i in held]
            inputs, correct = [inputs[i] for i in kept], [correct[i] for i in kept]
        schema, (dev_inputs, answers) = start.schema, dev
        if len(dev_inputs) and not callable(answers):
            fitting.check_examples(dev_inputs, answers)

        def validate(weights: Weights) -> tuple[str, float]:
            # A judge may ask this model for probabilities, but a fit that fails changes nothing.
            before = dict(vars(self))
            self.predictor_ = Predictor(schema, weights)
            try:
                forest = self.predict(dev_inputs)
                return answers(forest) if callable(answers) else agreement(forest, answers)
            finally:
                self.__dict__ = before

        weights = minimize(
            schema.network.objective,
            fitting.make_shards(schema, inputs, correct, self.seed),
            start.weights,
            schema.settings.trainer,
            device=self.device,
            seed=self.seed,
            validate=validate if len(dev_inputs) else None,
            job=job,
        )
        # Rounded now, so that a model predicts the same before and after it is saved.
        rounded = to_numpy(weights.flat).astype(schema.settings.precision).astype(np.float32)
        self.predictor_ = Predictor(schema, Weights(weights.shapes, rounded))
        return self

    def predict(self, inputs: Iterable[Input]) -> Forest:
        return self._predictor().predict(_listed(inputs), get_backend(self.device))

    def transform(self, inputs: Iterable[Input]) -> list[Array]:
        """For each input, the vectors of its tree's nodes: leaves first, the root last."""
        return [tree.vectors for tree in self.predict(inputs)]

    def score(self, inputs: Iterable[Input], correct: Iterable[CorrectTrees]) -> float:
        """The trees' purity, or for spans and hierarchies the share of their nodes found.

        Where there are labels, it is the mean of that and their accuracy.
        """
        inputs, correct = _listed(inputs), _listed(correct)
        fitting.check_examples(inputs, correct)
        return agreement(self.predict(inputs), correct)[1]

    @property
    def is_fitted(self) -> bool:
        """Whether the model has weights, from `fit` or from a file."""
        return hasattr(self, "predictor_")

    @property
    def classes_(self) -> Array:
        return self._predictor().class_array

    def label_probabilities(self, vectors: Array) -> Array:
        """For node vectors, the probability of each of `classes_`."""
        predictor = self._predictor()
        head = predictor.schema.network.label
        if head is None:
            raise StructpredError("this model was trained without labels")
        run = predictor.run_on(get_backend("cpu"))
        return np.exp(log_softmax(head(run, to_numpy(vectors))[0]))

    def save(self, path: str | Path) -> None:
        saving.save(
            path, None, self._predictor().schema.settings.to_state(), self.seed, self.state()
        )

    def state(self) -> State:
        predictor = self._predictor()
        weights = predictor.weights.state(predictor.schema.settings.precision)
        return {**predictor.schema.state(), "weights": weights}

    def restore(self, state: State) -> None:
        schema = Schema.restore(self.settings, state)
        self.predictor_ = Predictor(
            schema, Weights.restore(schema.network.parameters(), state["weights"])
        )

    def _predictor(self) -> Predictor:
        if not self.is_fitted:
            raise StructpredError("this model is not fitted yet: call fit first")
        return self.predictor_

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    def __repr__(self) -> str:
        defaults = Model().get_params()
        changed = {k: v for k, v in self.get_params().items() if v != defaults.get(k)}
        return f"Model({', '.join(f'{name}={value!r}' for name, value in changed.items())})"


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, Input | CorrectTrees) else list(values)
