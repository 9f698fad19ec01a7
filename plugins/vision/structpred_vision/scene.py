"""A parsed image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp

from .data.legend import Legend
from .images import Photo
from .region_tree import RegionTree

NO_INSTANCES = (
    "this model was trained to find classes, not objects: use the `segmentation` modality "
    "(`structpred predict regions IMAGE`), or train on instance masks with --set instances=true"
)


@dataclass(eq=False, repr=False)
class Scene(RegionTree):
    """An image's tree of regions, each with a class. `tree.labels` are class ids.

    Attributes:
        photo: The image that was parsed.
        legend: The names and colors of the class ids.
        class_ids: [classes]: the ids that the model knows.
        probabilities: [nodes, classes]: each node's probability of each of `class_ids`.
        scene_type: The whole image's type, if the model has learned any.
        has_instances: Whether the tree's cut separates objects, and not only classes.
    """

    photo: Photo
    legend: Legend
    class_ids: NDArray[Any]
    probabilities: NDArray[Any]
    scene_type: str | None = None
    has_instances: bool = False

    @property
    def labels(self) -> NDArray[Any]:
        """[nodes]: each node's class id."""
        assert self.tree.labels is not None
        return self.tree.labels

    @cached_property
    def classes(self) -> dict[int, str]:
        """The name of each class id in the tree."""
        return {label: self.legend.name(label) for label in np.unique(self.labels).tolist()}

    def mask(self) -> NDArray[Any]:
        """[height, width]: the class id of each pixel of the full image."""
        return self.paint(self.labels.astype(np.uint8 if self.labels.max() < 256 else np.uint16))

    def instances(self) -> NDArray[np.uint16]:
        """[height, width]: each pixel's object, counted from 1.

        Unless the model was trained with `instances`, an object is a connected area of one class.
        """
        if self.has_instances:
            return self.paint((self.tree.cut() + 1).astype(np.uint16))
        from skimage.measure import label

        sp.warn(f"touching objects of one class share an id: {NO_INSTANCES}")
        areas = label(self.labels[self.segments], background=-1)
        of_leaves = np.empty(self.tree.n_leaves, np.int64)
        of_leaves[self.segments] = areas
        return self.paint((np.unique(of_leaves, return_inverse=True)[1] + 1).astype(np.uint16))

    def shares(self) -> dict[int, float]:
        """Each class id's share of the image, the largest first."""
        leaves = self.tree.n_leaves
        totals = np.bincount(self.labels[:leaves], self.areas[:leaves]) / self.areas[-1]
        return {int(k): float(totals[k]) for k in np.argsort(-totals)[: np.count_nonzero(totals)]}

    def __repr__(self) -> str:
        return f"<Scene of {self.photo}: {', '.join(map(self.legend.name, self.shares()))}>"
