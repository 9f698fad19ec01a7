"""The vision modality."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import structpred as sp

from .data import folders
from .data.legend import Legend, parse_legend, read_legend
from .data.masks import VOID, check_size, read_class_mask
from .features.featurizers import RegionFeatures, SceneGraph
from .images import IMAGE_SUFFIXES, Photo
from .metrics import SceneMetric, confusion, correct_trees, pixel_figures
from .neighbors import contact_sheet, nearest_regions
from .outputs.drawing import png
from .outputs.formats import FORMATS
from .presets import PRESETS
from .regions import loops
from .scene import Scene
from .scene_types import SceneClassifier
from .triples import TripleHinge


class VisionSettings(sp.TreeSettings):
    """docs/vision.md explains each."""

    classes: sp.Changeable[str | list[str] | None] = None
    void: sp.Changeable[int | list[int] | None] = None
    instances: sp.Changeable[bool] = False
    smoothing: sp.Changeable[Annotated[float, Field(ge=0, le=1)]] = 1.0
    scene_features: bool = True
    pretraining: sp.Changeable[Annotated[int, Field(ge=0)]] = 0


class Vision(sp.TreeModality[VisionSettings]):
    """Takes paths, PIL images, arrays or `Photo`s, and predicts a `Scene` for each."""

    Settings = VisionSettings
    presets = PRESETS
    formats = FORMATS
    suffixes = IMAGE_SUFFIXES
    batch_size = 16  # rendered at full size, a batch of photos takes much memory

    legend = Legend()
    scene_classifier: SceneClassifier | None = None

    def read_examples(self, paths: Sequence[Path]) -> list[sp.Example]:
        examples = []
        for folder in map(Path, paths):
            legend = self._legend_of(folder)
            found = folders.read_folder(folder, legend, self.settings.instances)
            if legend.names and legend.names != self.legend.names:
                folders.check_numbering(found)
            examples += found
        settled = folders.settle_255([example.reference for example in examples])
        return [e._replace(reference=truth) for e, truth in zip(examples, settled, strict=True)]

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        if sources.texts or (sources.stdin and sources.stdin.isatty()):
            raise sp.StructpredError("this model reads images: name some files, or a folder")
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
        graph, classifier = tree.input, self.scene_classifier
        assert isinstance(graph, SceneGraph)
        chances = self.model.label_probabilities(tree.vectors)
        if self.settings.smoothing and tree.calibrated:
            # A region is easier to name than its parts, as far as they really belong to it.
            loops.pass_down(tree.children, self.settings.smoothing * tree.scores, chances)
            tree = replace(tree, labels=self.model.classes_[chances.argmax(axis=1)])
        scene_type = classifier.predict(self._scene_vector(tree)) if classifier else None
        return Scene(
            tree,
            graph.segments,
            graph.size,
            Photo.of(item),
            self.legend,
            self.model.classes_,
            chances,
            scene_type,
        )

    def predict(self, items: Sequence[Any]) -> Sequence[Scene]:
        if isinstance(items, str | Path | np.ndarray) and np.ndim(items) < 4:
            raise sp.StructpredError("predict takes a list of images: put this one in a list")
        return super().predict(list(items))

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        if not isinstance(self.featurizer, RegionFeatures):
            raise sp.StructpredError("scenes need a featurizer of regions, like image-regions")
        examples, dev = _annotated(examples), dev and _annotated(dev)
        legends = [example.reference.legend for example in (*examples, *(dev or ()))]
        self.legend = reduce(Legend.joined, legends, Legend())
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
        if all((trees.parents[: trees.n_leaves] == VOID).all() for trees in correct):
            raise sp.StructpredError("the masks are void all over, so there is nothing to learn")
        settings = self.settings
        if settings.pretraining and not self.model.__sklearn_is_fitted__():
            job.say("pre-training on triples")
            trainer = settings.trainer.updated({"epochs": settings.pretraining})
            self.model.set_params(loss=TripleHinge(), trainer=trainer)
            super().fit_model(examples, inputs, correct, ([], []), job)
            self.model.set_params(loss=settings.loss, trainer=settings.trainer)
        super().fit_model(examples, inputs, correct, dev, job)
        typed = [index for index, example in enumerate(examples) if example.reference.scene_type]
        if typed:
            job.say(f"fitting scene types on {len(typed):,} images")
            vectors = list(map(self._scene_vector, self.model.predict([inputs[i] for i in typed])))
            types = [examples[index].reference.scene_type for index in typed]
            self.scene_classifier = SceneClassifier.fit(np.array(vectors), types)

    def state(self) -> dict[str, Any]:
        return {
            **super().state(),
            "legend": self.legend.model_dump(mode="json"),
            "scene_types": self.scene_classifier and self.scene_classifier._asdict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.legend = Legend.restore(state["legend"], self.model.classes_.tolist())
        if state["scene_types"] is not None:
            self.scene_classifier = SceneClassifier.restore(state["scene_types"])

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "classes": {str(k): self.legend.name(k) for k in sorted(self.model.classes_.tolist())},
            "scene_types": self.scene_classifier.names if self.scene_classifier else [],
        }
        if encoder := self.featurizer.state().get("encoder"):
            facts["encoder"] = {"name": encoder[1], "revision": encoder[2]}
        return facts

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        legend = self._legend_of(gold if gold.is_dir() else gold.parent)

        def read(files: tuple[Path, Path]) -> list[folders.Annotation]:
            truth, guess = (read_class_mask(file, legend) for file in files)
            check_size(files[1], guess.size, files[0], truth.size)
            return [folders.Annotation(mask, legend) for mask in (truth, guess)]

        truths, guesses = zip(
            *sp.parallel_map(read, folders.pair_masks(gold, predicted)), strict=True
        )
        pairs = zip(folders.settle_255(truths), guesses, strict=True)
        return pixel_figures(sum((confusion(t.classes, g.classes) for t, g in pairs), Counter()))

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

    def _legend_of(self, folder: Path) -> Legend:
        """From the settings, or else the folder's class table, or else the model's own."""
        classes, void = self.settings.classes, self.settings.void
        if isinstance(classes, str) and classes.lower().endswith((".txt", ".csv", ".tsv")):
            legend = read_legend(Path(classes).expanduser())
        elif classes is not None:
            names = classes.split(",") if isinstance(classes, str) else classes
            legend = parse_legend(names, "the setting classes")
        else:
            legend = folders.find_legend(folder) or self.legend
        if void is None:
            return legend.with_void(
                k for k in self.legend.void if legend.name(k) == self.legend.name(k)
            )
        return legend.model_copy(update={"void": ()}).with_void(np.ravel(void).tolist())


def _annotated(examples: Sequence[sp.Example]) -> list[sp.Example]:
    return [e._replace(reference=folders.Annotation.of(e.reference)) for e in examples]
