"""A modality whose model is a featurizer in front of a `Model`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from structpred.backend import Device
from structpred.errors import StructpredError
from structpred.model.estimator import Model, Scorer
from structpred.model.settings import ModelSettings
from structpred.registry.settings import Settings
from structpred.storage import State
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Input
from structpred.structures.tree import Forest, Tree
from structpred.training import training_and_dev
from structpred.training.job import Job

from .base import Modality
from .featurizer import Featurizer
from .items import Example


class TreeSettings(ModelSettings):
    """A model's settings and its featurizer, which a preset chooses. Subclass it to add more."""

    featurizer: Featurizer | None = None


S = TypeVar("S", bound=TreeSettings)


class TreeModality(Modality[S]):
    """A modality whose model is a featurizer in front of a `Model`.

    A subclass gives `read_examples`, `metric`, `formats` and a preset that names its featurizer.

    Args:
        settings: Those of the model, with the featurizer. `create` makes them from a preset.
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        seed: Decides the first weights, the order of the data and the dropout.

    Attributes:
        featurizer: Turns items into inputs.
        model: Turns inputs into trees.
    """

    Settings: ClassVar[type[Settings]] = TreeSettings

    def __init__(self, settings: S, *, device: Device = "auto", seed: int = 0) -> None:
        super().__init__(settings, device=device, seed=seed)
        if settings.featurizer is None:
            raise StructpredError("no featurizer is chosen: a preset or a setting must name one")
        self.featurizer = settings.featurizer.model_copy(deep=True)  # fitting changes it
        shared = {name: getattr(settings, name) for name in ModelSettings.model_fields}
        self.model = Model(device=device, seed=seed, warm_start=True, **shared)

    def correct_trees(self, example: Example, item: Input) -> CorrectTrees:
        """The correct trees of an `example`, over its input `item`. By default, its reference."""
        correct: CorrectTrees = example.reference
        return correct

    def interpret(self, item: Any, tree: Tree) -> Any:
        """The prediction for an `item`, from its `tree`. By default, the tree itself."""
        return tree

    def pretraining(self) -> Mapping[str, Any] | None:
        """Changes to the settings for a stage before training, such as `{"trainer": Adam()}`.

        By default there is no such stage. Fine-tuning always skips it.
        """
        return None

    def fit(
        self,
        examples: Sequence[Example],
        dev: Sequence[Example] | None = None,
        job: Job | None = None,
    ) -> Self:
        job = job or Job()
        examples, dev = training_and_dev(examples, dev, self.settings.holdout, self.seed)
        job.say(f"featurizing {len(examples):,} examples, and {len(dev):,} for dev")
        if self.model.is_fitted:
            inputs = self.featurizer.transform([example.item for example in examples], self.device)
        else:
            inputs = self.featurizer.fit_transform(examples, self.device)
        items, references = [e.item for e in dev], [e.reference for e in dev]
        metric = self.metric()

        def scorer(forest: Forest) -> tuple[str, float]:
            return next(iter(metric(list(map(self.interpret, items, forest)), references).items()))

        dev_inputs = self.featurizer.transform(items, self.device) if dev else []
        correct = list(map(self.correct_trees, examples, inputs))
        self.fit_model(examples, inputs, correct, (dev_inputs, scorer), job)
        if dev:
            self.tune_threshold(dev, dev_inputs, scorer, job)
        return self

    def fit_model(
        self,
        examples: Sequence[Example],
        inputs: Sequence[Input],
        correct: Sequence[CorrectTrees],
        dev: Any,
        job: Job,
    ) -> None:
        """Trains on the featurized examples. Override it to add stages before or after.

        Args:
            examples: The training examples.
            inputs: The featurizer's input for each.
            correct: The correct trees of each.
            dev: As for `Model.fit`.
            job: As for `Model.fit`.
        """
        lookups, pretraining = self.featurizer.initial_lookups(), self.pretraining()
        self.model.fit(inputs, correct, dev, lookups=lookups, pretraining=pretraining, job=job)

    def tune_threshold(
        self, dev: Sequence[Example], inputs: Sequence[Input], scorer: Scorer, job: Job
    ) -> None:
        """Sets the threshold by the metric's first figure or, if that ignores the cut, by VI.

        A threshold in the settings or the preset stays. Override it to tune by something else.

        Args:
            dev: The dev examples.
            inputs: The featurizer's input for each.
            scorer: Gives that figure for a forest of `inputs`.
            job: Reports the result.
        """
        schema = self.model.predictor_.schema
        if self.settings.threshold is not None or not schema.settings.calibrated:
            return
        if schema.grouped:  # the metric then has the last word, if it has any
            self.model.tune_threshold(inputs, list(map(self.correct_trees, dev, inputs)))
        self.model.tune_threshold(inputs, scorer)
        job.say(f"training: the best threshold on dev data is {self.model.threshold_:g}")

    def predict(self, items: Sequence[Any]) -> Sequence[Any]:
        forest = self.model.predict(self.featurizer.transform(items, self.device))
        return list(map(self.interpret, items, forest))

    def state(self) -> State:
        return {"featurizer": self.featurizer.state(), "model": self.model.state()}

    def restore(self, state: State) -> None:
        self.featurizer.restore(state["featurizer"])
        self.model.restore(state["model"])

    def save(self, path: str | Path) -> None:
        # The choices that the data made are saved too, so that no later default can change them.
        if self.model.is_fitted:
            self.settings = self.settings.model_copy(update=dict(self.model.settings_))
        super().save(path)
