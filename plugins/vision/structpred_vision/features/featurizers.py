"""From images to graphs of superpixels."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

import structpred as sp
from structpred_vision.data.masks import read_segments
from structpred_vision.images import Photo, Size
from structpred_vision.regions import Floats, RegionGraph, renumber
from structpred_vision.regions.superpixels import Method, find_superpixels

from . import boosting, textons
from .appearance import REDUCTIONS, Pyramid
from .descriptors import describe

Device = Literal["auto", "cpu", "cuda"]

MAX_SEGMENTS = 50_000
_PICTURES_FOR_FILTERS = 150


class SceneGraph(sp.Graph):
    """The superpixels of an image. Sizes and boundaries are relative to the whole image."""

    def __init__(
        self, regions: RegionGraph, features: Floats, edge_features: Floats, size: Size
    ) -> None:
        cells = regions.segments.size
        super().__init__(
            features,
            regions.edges,
            edge_features=edge_features,
            sizes=regions.sizes / cells,
            boundaries=regions.boundaries / np.sqrt(cells),
        )
        self.segments: NDArray[np.int32] = regions.segments
        self.size = size


class RegionFeatures(sp.Featurizer):
    """Color, texture, place and shape of superpixels.

    Attributes:
        superpixels: `felzenszwalb`, `slic`, `quickshift`, `ward`, or `given` for your own.
        leaves: About how many superpixels to make.
        working_pixels: Larger images are reduced to this.
        texture_scales: At how many scales to measure lines and local patterns.
        textons: How many texture filters to learn for each scale.
        boosting_rounds: Of the pixel classifier whose scores are features; 0 leaves it out.
    """

    superpixels: sp.Changeable[Method | Literal["given"]] = "felzenszwalb"
    leaves: sp.Changeable[Annotated[int, Field(ge=2, le=10_000)]] = 160
    working_pixels: Annotated[int, Field(ge=256, le=4_000_000)] = 80_000
    texture_scales: Annotated[int, Field(ge=1, le=len(REDUCTIONS))] = 2
    textons: Annotated[int, Field(ge=0, le=256)] = 48
    boosting_rounds: Annotated[int, Field(ge=0, le=1000)] = 0

    _filters: Floats = PrivateAttr(default_factory=lambda: np.empty(0, np.float32))
    _boosters: boosting.Boosters | None = None

    def fit_transform(
        self, examples: Sequence[sp.Example], device: Device = "auto"
    ) -> list[SceneGraph]:
        photos = [Photo.of(example.item) for example in examples]
        if self.textons:
            some = photos[:: -(-len(photos) // _PICTURES_FOR_FILTERS)]
            pictures = sp.parallel_map(lambda photo: photo.read(self.working_pixels)[0], some)
            self._filters = textons.learn_filters(pictures, self.textons)
        halves = _halves(examples)
        if self.boosting_rounds:

            def sample(index: int) -> tuple[Floats, NDArray[Any]]:
                pyramid = Pyramid(photos[index].read(self.working_pixels)[0])
                mask = examples[index].reference.classes.array()
                return boosting.sample_pixels(pyramid, mask, len(photos), index)

            samples = sp.parallel_map(sample, range(len(photos)))
            self._boosters = boosting.fit_boosters(samples, halves, self.boosting_rounds)
        return self._graphs(photos, [[half] for half in halves], device)

    def transform(self, items: Sequence[Any], device: Device = "auto") -> list[SceneGraph]:
        return self._graphs([Photo.of(item) for item in items], [[0, 1]] * len(items), device)

    def state(self) -> dict[str, Any]:
        return {"filters": self._filters, "boosters": self._boosters and self._boosters._asdict()}

    def restore(self, state: dict[str, Any]) -> None:
        self._filters = np.asarray(state["filters"], np.float32)
        shape = len(textons.SCALES), textons.PATCH_VALUES + 1, self.textons
        if self._filters.shape != (shape if self.textons else (0,)):
            raise sp.StructpredError(f"its texture filters do not match textons={self.textons}")
        if state["boosters"] is not None:
            self._boosters = boosting.Boosters(**state["boosters"]).checked()

    def _graphs(
        self, photos: list[Photo], boosters: list[list[int]], device: Device
    ) -> list[SceneGraph]:
        """`boosters` says which of the pixel classifiers may score each photo."""
        return sp.parallel_map(lambda job: self._graph(*job), zip(photos, boosters, strict=True))

    def _graph(self, photo: Photo, boosters: list[int]) -> SceneGraph:
        picture, size = photo.read(self.working_pixels)
        if self.superpixels == "given" or photo.segments is not None:
            segments = given_segments(photo, size)
        else:
            segments = find_superpixels(picture, self.superpixels, self.leaves)
        regions, pyramid = RegionGraph(segments), Pyramid(picture)
        features, edge_features, *_ = describe(pyramid, regions, self._filters, self.texture_scales)
        if self._boosters:
            scores = self._boosters.scores(pyramid, regions.segments, boosters)
            features = np.hstack([features, scores])
        return SceneGraph(regions, features, edge_features, size)


def given_segments(photo: Photo, size: Size) -> NDArray[np.int32]:
    """The photo's own segment map, numbered from 0. `size` is the upright photo's."""
    segments = renumber(read_segments(photo, size))
    if segments.max() >= MAX_SEGMENTS:
        raise sp.StructpredError(f"{photo} can have {MAX_SEGMENTS:,} segments at most")
    return segments


def _halves(examples: Sequence[sp.Example]) -> list[int]:
    """0 and 1 in turn, with copies of an image on one side."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(e.group or i, len(numbers)) % 2 for i, e in enumerate(examples)]
