"""The segmentation modality."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import structpred as sp
from structpred.training import training_and_dev

from .featurizer import Labeled, ObjectFeaturizer, View
from .formats import FORMATS
from .metrics import Overlaps
from .photos.featurizer import PhotoFeatures, are_photos
from .presets import PRESETS
from .reading import folders
from .reading.scans import SUFFIXES, Scan
from .result import BACKGROUND, OBJECT, Segmentation
from .scoring import SegmentationMetric, count_cuts, overlaps_of, score_files
from .voxels.featurizer import VoxelFeatures

_VIEWS_TO_CUT, _COST_OF_MOVING = 200, 0.05
_VI_PER_COVERING = 4  # the two rise and fall at about this rate, so the cut serves both alike


class SegmenterSettings(sp.TreeSettings):
    """Those of a `Segmenter`, beside the network's.

    Attributes:
        count: Cut each image into this many objects, and not at the threshold.
        void: The ids in label maps that mean "not labeled". Negative ids always do.
        photos: Whether the images are photos. By default, the training data decides.
        segments: Whether to use the fragments in `segments/`, where there are some.
        axes: A letter of TCZYX for each axis of the images, if their files do not say it rightly.
        voxel_size: Along each axis of space, likewise.
        dataset: Which array to read from a file with several; or a list with commas between.
    """

    count: sp.Changeable[Annotated[int, Field(ge=1)] | None] = None
    void: sp.Changeable[int | list[int] | None] = None
    photos: bool | None = None
    segments: sp.Changeable[bool] = True
    axes: sp.Changeable[str | None] = None
    voxel_size: sp.Changeable[list[Annotated[float, Field(gt=0)]] | None] = None
    dataset: sp.Changeable[str | None] = None


class Segmenter(sp.TreeModality[SegmenterSettings]):
    """Takes paths, arrays, PIL images or `Scan`s, and predicts a `Segmentation` for each.

    An example's reference is a map of object ids, as a path or an array, or a list of such maps
    with one for each person.
    """

    Settings = SegmenterSettings
    presets = PRESETS
    formats = FORMATS
    suffixes = SUFFIXES

    batch_size = 8

    featurizer: ObjectFeaturizer

    def __init__(self, settings: SegmenterSettings, **options: Any) -> None:
        super().__init__(settings, **options)
        if not isinstance(self.featurizer, ObjectFeaturizer):
            raise sp.StructpredError("segmentation needs the featurizer photo or voxels")
        if isinstance(self.featurizer, sp.EncoderFeaturizer):
            self.item_bytes = 60 << 20
        self._scan(np.empty(0))  # a wrong setting is refused before any file is read

    @property
    def default_format(self) -> str:
        return "overlay" if isinstance(self.featurizer, PhotoFeatures) else "labels"

    def segment(
        self, image: Any, threshold: float | None = None, count: int | None = None
    ) -> NDArray[Any]:
        """One image's objects, as an array of ids. The cut is as in `Segmentation.cut`."""
        return self.predict([image])[0].cut(threshold, count=count)

    def predict(self, items: Sequence[Any]) -> Sequence[Segmentation]:
        if not isinstance(items, list | tuple):
            raise sp.StructpredError("predict takes a list of images: for one, call segment")
        graphs = self.featurizer.graphs(list(map(self._scan, items)), self.job, self.device)
        return [Segmentation(tree, self.settings.count) for tree in self.model.predict(graphs)]

    def read_examples(self, paths: Sequence[Path]) -> list[sp.Example]:
        dataset = self.settings.dataset
        return [example for path in paths for example in folders.read_folder(Path(path), dataset)]

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        if sources.texts or (sources.stdin and sources.stdin.isatty()):
            raise sp.StructpredError("this model reads images: name some files, or a folder")
        for path in folders.find_images(sources.paths):
            yield sp.Item(Scan(path), str(path), path.stem.removesuffix(".ome"))
        if sources.stdin:
            yield sp.Item(Scan(sources.stdin.buffer.read()), "standard input", "image")

    def metric(self) -> SegmentationMetric:
        return SegmentationMetric(self._void, self.settings.dataset)

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        return score_files(gold, predicted, self._void, self.settings.dataset)

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        job = job or sp.Job()
        examples = [example._replace(item=self._scan(example.item)) for example in examples]
        if dev is not None:
            dev = [example._replace(item=self._scan(example.item)) for example in dev]
        examples, dev = training_and_dev(examples, dev, self.settings.holdout, self.seed)
        data, held = (
            [Labeled.of(e.item, e.reference, self._void) for e in part] for part in (examples, dev)
        )
        if not self.model.is_fitted:
            self._choose_featurizer(data)
            self.featurizer.learn(data, self.seed, job)
            self._share_out_volumes()
        kind = "photos" if isinstance(self.featurizer, PhotoFeatures) else "images at full size"
        job.say(f"featurizing {len(data):,} {kind}, and {len(held):,} for dev")
        graphs = self.featurizer.graphs([each.scan for each in held], job, self.device)
        scorer = self._scorer(
            sp.parallel_map(lambda p: overlaps_of(*p), zip(graphs, held, strict=True))
        )
        views = self.featurizer.make_views(data, self.seed, job, self.device)
        correct = self._correct_trees(views)
        self.fit_model(examples, [view.graph for view in views], correct, (graphs, scorer), job)
        if held:
            self.model.tune_threshold(graphs, scorer, job=job)
        else:
            self._tune_on_views(views[:: -(-len(views) // _VIEWS_TO_CUT)])
            job.say(f"training: with no dev data, the threshold is {self.model.threshold_:g}")
        # These described the training files, and would overrule what other files say.
        self.settings = self.settings.model_copy(update={"axes": None, "voxel_size": None})
        return self

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._share_out_volumes()

    def describe(self) -> dict[str, Any]:
        facts = {"threshold": self.model.threshold_, "background": self._knows_background}
        return self.featurizer.describe() | facts

    @property
    def _void(self) -> list[int]:
        void = self.settings.void
        return [] if void is None else [void] if isinstance(void, int) else void

    @property
    def _knows_background(self) -> bool:
        return self.model.is_fitted and BACKGROUND in self.model.classes_.tolist()

    def _scan(self, item: Any) -> Scan:
        """An item, with the settings for all that it does not say itself."""
        scan, settings = Scan.of(item), self.settings
        segments = scan.segments
        if segments is None and settings.segments and isinstance(scan.source, Path):
            segments = folders.find_segments(scan.source)
        size = settings.voxel_size if scan.voxel_size is None else scan.voxel_size
        axes, dataset = scan.axes or settings.axes, scan.dataset or settings.dataset
        return replace(scan, segments=segments, axes=axes, voxel_size=size, dataset=dataset)

    def _choose_featurizer(self, data: Sequence[Labeled]) -> None:
        photos = self.settings.photos
        if isinstance(self.featurizer, PhotoFeatures) and not (
            are_photos(data) if photos is None else photos
        ):
            views = {"views": self.featurizer.views}
            if self.featurizer != self.create(None, views).featurizer:
                raise sp.StructpredError(
                    "the featurizer's settings are for photos, and these images are not: "
                    "drop them, or say --set photos=true"
                )
            self.settings = self.settings.updated({"featurizer": "voxels"}, views)
            self.featurizer = VoxelFeatures().updated(views)

    def _share_out_volumes(self) -> None:
        if isinstance(self.featurizer, VoxelFeatures) and self.featurizer.learned.dimensions == 3:
            self.splits_items, self.batch_size = True, 1

    def _correct_trees(self, views: Sequence[View]) -> list[sp.CorrectTrees]:
        """The background is a class, where the labels have one."""
        if not any((view.objects >= 0).any() for view in views):
            raise sp.StructpredError("the labels are void all over, so there is nothing to learn")
        labeled = self._knows_background or any((view.objects == 0).any() for view in views)

        def trees(objects: NDArray[Any]) -> sp.CorrectTrees:
            classes = {k: OBJECT if k else BACKGROUND for k in set(objects.tolist())}
            return sp.CorrectTrees.from_groups(objects, classes if labeled else None)

        return [trees(view.objects) for view in views]

    def _tune_on_views(self, views: Sequence[View]) -> None:
        """Graphs that were learned by heart are cut well anywhere, so only a clear gain counts."""
        scorer = self._scorer([[view.overlaps] for view in views])

        def cautious(forest: sp.Forest) -> tuple[str, float]:
            name, value = scorer(forest)
            return name, value - _COST_OF_MOVING * abs(forest.threshold - 0.5)

        self.model.tune_threshold([view.graph for view in views], cautious)

    def _scorer(self, overlaps: Sequence[Sequence[Overlaps]]) -> Any:
        def scorer(forest: sp.Forest) -> tuple[str, float]:
            figures = self.metric().figures(count_cuts(list(map(Segmentation, forest)), overlaps))
            value = figures["covering"] - figures["vi"] / _VI_PER_COVERING
            return f"covering - vi/{_VI_PER_COVERING}", value

        return scorer
