"""What captioning needs of a vision plugin, whose parts it takes from the registry."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

import structpred as sp
from structpred.backend import Array, Device
from structpred.storage import State


@runtime_checkable
class Patches(Protocol):
    """An image as its encoder sees it.

    Attributes:
        features: [rows * columns, width], row by row.
        grid: The rows and columns of patches.
        summary: [width], for the whole image.
        size: The upright image's width and height.
    """

    features: Array
    grid: tuple[int, int]
    summary: Array
    size: tuple[int, int]


@runtime_checkable
class PatchFeaturizer(Protocol):
    """A featurizer such as `image-patches`."""

    def transform(self, items: Sequence[object], device: Device = "auto") -> Sequence[Patches]:
        """The patches of each of the `items`, computed on `device`."""

    def read(self, item: object) -> Image:
        """The upright RGB picture of `item`, at a size fit to show."""

    def state(self) -> State:
        """What it has learned."""

    def restore(self, state: State) -> None:
        """Takes back a `state`."""


class Scene(Protocol):
    """An image's tree of regions.

    Attributes:
        tree: Its leaves are superpixels.
        segments: [rows, columns]: the leaf at each place.
        size: The upright image's width and height.
        areas: [nodes], in pixels.
    """

    tree: sp.Tree
    segments: NDArray[np.int32]
    size: tuple[int, int]
    areas: NDArray[Any]


class SceneParser(Protocol):
    """A model of the modality `vision`."""

    def predict(self, items: Sequence[object]) -> Sequence[Scene]:
        """The scene of each of the `items`."""


NOT_PATCHES = "captions need a featurizer of patches, like image-patches"


def patch_featurizer(chosen: sp.Featurizer | None) -> PatchFeaturizer:
    """A copy of the `chosen` featurizer, which must be one of patches."""
    if chosen is None:
        raise sp.StructpredError("no featurizer is chosen: use the preset `pretrained`")
    featurizer: object = chosen.model_copy(deep=True)
    if not isinstance(featurizer, PatchFeaturizer):
        raise sp.StructpredError(NOT_PATCHES)
    return featurizer


def load_scene_parser(name: str, device: Device) -> SceneParser:
    """Opens the vision model of this `name` or path on `device`."""
    model: SceneParser = sp.load(name, device)
    is_vision = isinstance(model, sp.registry.get("modality", "vision"))
    if not is_vision:
        raise sp.StructpredError(f"{name} is not a vision model")
    return model
