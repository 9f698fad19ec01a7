"""The vision modality."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

import structpred as sp
from structpred.backend import Device

from .data import folders
from .data.annotations import (
    Annotation,
    check_comparable,
    check_named,
    class_ids,
    settled,
    with_white_of,
)
from .data.legend import Legend
from .data.masks import check_size
from .features.featurizers import RegionFeatures, SceneGraph
from .images import IMAGE_SUFFIXES, Photo
from .metrics import SceneMetric, confusion, correct_trees, pixel_figures
from .neighbors import contact_sheet, nearest_regions
from .outputs.drawing import png
from .outputs.formats import FORMATS
from .presets import PRESETS
from .regions import loops
from .scene import NO_INSTANCES, Scene
from .scene_types import SceneClassifier
from .settings import VisionSettings
from .triples import TripleHinge

_ENOUGH_IMAGES = 300  # to fine-tune at the core's own gentle rate, which is 0.3 of the full one


class Vision(sp.TreeModality[VisionSettings]):
    """Takes paths, PIL images, arrays or `Photo`s, and predicts a `Scene` for each.

    An example's reference is a [height, width] array of class ids, or an `Annotation`.

    Attributes:
        legend: What the class ids of the training data mean.
        scene_classifier: Tells scene types, if the training data had any.
        finds_instances: Whether it was trained to separate objects.
    """

    Settings = VisionSettings
    presets = PRESETS
    formats = FORMATS
    suffixes = IMAGE_SUFFIXES
    batch_size = 16  # rendered at full size, a batch of photos takes much memory

    legend = Legend()
    scene_classifier: SceneClassifier | None = None
    finds_instances = False

    def __init__(self, settings: VisionSettings, *, device: Device = "auto", seed: int = 0) -> None:
        super().__init__(settings, device=device, seed=seed)
        if isinstance(self.featurizer, sp.EncoderFeaturizer):
            self.item_bytes = 60 << 20

    def read_examples(self, paths: Sequence[Path]) -> list[sp.Example]:
        instances = self.settings.instances
        found = (folders.read_folder(Path(path), self._legend_of, instances) for path in paths)
        return self._settled([example for examples in found for example in examples])

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        if sources.texts or (sources.stdin and sources.stdin.isatty()):
            raise sp.StructpredError("this model reads images: name some files, or a folder")
        self._check_instances()
        for path in folders.find_images(sources.paths):
            yield sp.Item(Photo(path), str(path), path.stem)
        if sources.stdin:
            yield sp.Item(Photo(sources.stdin.buffer.read()), "standard input", "image")

    def metric(self) -> SceneMetric:
        return SceneMetric()

    def correct_trees(self, example: sp.Example, item: sp.Input) -> sp.CorrectTrees:
        assert isinstance(item, SceneGraph)
        check_size("a mask", example.reference.classes.size, Photo.of(example.item), item.size)
        return correct_trees(example.reference, item.segments)

    def interpret(self, item: Any, tree: sp.Tree) -> Scene:
        graph, classifier, ids = tree.input, self.scene_classifier, self.model.classes_
        assert isinstance(graph, SceneGraph)
        probabilities = self.model.label_probabilities(tree.vectors)
        if self.settings.smoothing and tree.calibrated:
            # A region is easier to name than its parts, as far as they really belong to it.
            loops.pass_down(tree.children, self.settings.smoothing * tree.scores, probabilities)
            tree = replace(tree, labels=ids[probabilities.argmax(axis=1)])
        return Scene(
            tree,
            graph.segments,
            graph.size,
            Photo.of(item),
            self.legend,
            ids,
            probabilities,
            classifier.predict(self._scene_vector(tree)) if classifier else None,
            self.finds_instances and tree.calibrated,
        )

    def predict(self, items: Sequence[Any]) -> Sequence[Scene]:
        if isinstance(items, str | Path | np.ndarray) and np.ndim(items) < 4:
            raise sp.StructpredError("predict takes a list of images: put this one in a list")
        self._check_instances()
        return super().predict(list(items))

    def evaluate(
        self, examples: Sequence[sp.Example], client: Any = None, *, progress: bool = False
    ) -> dict[str, float]:
        examples = self._annotated(examples)
        self._check_instances()
        if known := self._known_ids():
            truths = [example.reference for example in examples]
            check_comparable(truths, {*known, *self.legend.classes}, "the model")
        return super().evaluate(examples, client, progress=progress)

    def pretraining(self) -> Mapping[str, Any] | None:
        epochs = self.settings.pretraining
        return {"loss": TripleHinge(), "epochs": epochs} if epochs else None

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        if not isinstance(self.featurizer, RegionFeatures):
            raise sp.StructpredError("scenes need a featurizer of regions, like image-regions")
        examples, dev = self._annotated(examples), dev and self._annotated(dev)
        truths = [example.reference for example in examples]
        legend = reduce(Legend.joined, (truth.legend for truth in truths), Legend())
        if dev:
            dev = [e._replace(reference=e.reference.voided(legend.void)) for e in dev]
            legend = reduce(Legend.joined, (example.reference.legend for example in dev), legend)
            known = {*class_ids(truths), *legend.classes, *self._known_ids()}
            check_comparable([example.reference for example in dev], known, "the training data")
        if truths:
            self._check_learnable(truths, class_ids(truths), "the masks")
        if self.scene_classifier and not any(truth.scene_type for truth in truths):
            sp.warn("this data has no scenes.csv, so the new model will tell no scene types")
        self.legend, self.finds_instances = self._adopted(legend), self.settings.instances
        self.scene_classifier = None  # its vectors are about to change
        # These described the training data. The legend now says what the model needs of them.
        self.settings = self.settings.model_copy(update={"classes": None, "void": None})
        return super().fit(examples, dev, job)

    def fit_model(
        self,
        examples: Sequence[sp.Example],
        inputs: Sequence[sp.Input],
        correct: Sequence[sp.CorrectTrees],
        dev: Any,
        job: sp.Job,
    ) -> None:
        ids = {label for trees in correct for label in trees.labels or () if isinstance(label, int)}
        truths = [example.reference for example in examples]
        self._check_learnable(truths, ids, "the superpixels (raise `leaves` for small objects)")
        trainer = self.settings.trainer
        is_unguarded = ids <= set(self._known_ids()) and not dev[0]  # no epoch 0 can compete
        if is_unguarded:
            self.model.set_params(trainer=_for_few_images(trainer, len(examples)))
        try:
            super().fit_model(examples, inputs, correct, dev, job)
        finally:
            if is_unguarded:  # the model must not keep this run's rate as its own
                self.model.set_params(trainer=trainer).restore(self.model.state())
        typed = [index for index, truth in enumerate(truths) if truth.scene_type]
        if typed:
            job.say(f"fitting scene types on {len(typed):,} images")
            vectors = list(map(self._scene_vector, self.model.predict([inputs[i] for i in typed])))
            types = [truths[index].scene_type for index in typed]
            self.scene_classifier = SceneClassifier.fit(np.array(vectors), types)

    def state(self) -> dict[str, Any]:
        return {
            **super().state(),
            "legend": self.legend.model_dump(mode="json"),
            "scene_types": self.scene_classifier and self.scene_classifier._asdict(),
            "instances": self.finds_instances,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.legend = Legend.restore(state["legend"], self._known_ids())
        self.finds_instances = bool(state.get("instances"))
        if state["scene_types"] is not None:
            self.scene_classifier = SceneClassifier.restore(state["scene_types"])

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "classes": {str(k): self.legend.name(k) for k in sorted(self._known_ids())},
            "scene_types": self.scene_classifier.names if self.scene_classifier else [],
        }
        if isinstance(self.featurizer, sp.EncoderFeaturizer):
            name, revision = self.featurizer.pinned_encoder()
            facts["encoder"] = {"name": name, "revision": revision}
        return facts

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        pairs = folders.pair_masks(gold, predicted, self._legend_of)
        truths = settled([truth for truth, _ in pairs])
        guesses = [guess.voided(truths[0].legend.void) for _, guess in pairs]
        guesses = with_white_of(guesses, class_ids(truths))
        if class_ids(truths).isdisjoint(predicted_ids := class_ids(guesses)):
            check_comparable(truths, predicted_ids, f"the program that wrote {predicted}")
        counts = (confusion(t.classes, g.classes) for t, g in zip(truths, guesses, strict=True))
        return pixel_figures(sum(counts, Counter()))

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> bytes:
        [scene] = self.predict([query])
        others = [path for path in folders.find_images(data) if not path.samefile(query)]
        if not others:
            raise sp.StructpredError("there is no image to search but the query itself")
        return png(contact_sheet(nearest_regions(scene, self._parsed(others), count)))

    def _scene_vector(self, tree: sp.Tree) -> Any:
        means = [tree.vectors.mean(axis=0)]
        if self.settings.scene_features and tree.input is not None:
            # Nodes learn to forget what no class depends on, such as the season or the hour.
            means.append(sp.get_backend("cpu").put(tree.input.features.mean(axis=0)))
        return np.concatenate(means)

    def _parsed(self, paths: Sequence[Path]) -> Iterator[Scene]:
        for result in self.stream(paths):
            if isinstance(result, sp.StructpredError):
                raise result
            yield result

    def _known_ids(self) -> list[int]:
        return self.model.classes_.tolist() if self.model.is_fitted else []

    def _adopted(self, legend: Legend) -> Legend:
        """Brings a trained model's classes into line with new data's, and gives their legend."""
        if (ids := self.legend.ids_in(legend)) is None:
            return legend.joined(self.legend.model_copy(update={"void": ()}))
        self.model.rename_classes({old: ids[old] for old in self._known_ids() if old in ids})
        return legend

    def _check_instances(self) -> None:
        asked = self.settings.instances and "instances" in self.settings.model_fields_set
        if asked and self.model.is_fitted and not self.finds_instances:
            raise sp.StructpredError(NO_INSTANCES)

    def _check_learnable(self, truths: list[Annotation], ids: set[int], what: str) -> None:
        if not ids:
            raise sp.StructpredError(f"{what} are void all over, so there is nothing to learn")
        if self.settings.instances:
            if any(truth.instances is None for truth in truths):
                raise sp.StructpredError(
                    "instances=true takes a data folder with instance masks; for arrays of "
                    "objects' ids, use the `segmentation` modality"
                )
        elif len(ids) == 1:
            raise sp.StructpredError(
                f"{what} have only one class, {min(ids)}, in {truths[0].name} and all the others, "
                "so there is nothing to tell apart. If a void value is a class, name it"
            )

    def _annotated(self, examples: Sequence[sp.Example]) -> list[sp.Example]:
        """Those from Python have plain arrays as their references."""
        if all(isinstance(example.reference, Annotation) for example in examples):
            return list(examples)
        legend = self._legend_of(None, Legend())
        return self._settled(
            [e._replace(reference=Annotation.of(e.reference, legend)) for e in examples]
        )

    def _settled(self, examples: list[sp.Example]) -> list[sp.Example]:
        truths = settled([example.reference for example in examples], self._known_ids())
        check_named(truths, self.legend)
        return [e._replace(reference=truth) for e, truth in zip(examples, truths, strict=True)]

    def _legend_of(self, folder: Path | None, published: Legend) -> Legend:
        return self.settings.legend_of(folder, published, self.legend)


def _for_few_images(trainer: sp.Trainer, count: int) -> sp.Trainer:
    """An image's superpixels are much alike, so few images say less than their shards suggest."""
    is_open = isinstance(trainer, sp.Adam) and "learning_rate" not in trainer.model_fields_set
    if not is_open or count >= _ENOUGH_IMAGES:
        return trainer
    rate = dict(trainer)["learning_rate"] * 0.3 * count / _ENOUGH_IMAGES
    return trainer.updated({"learning_rate": rate})
