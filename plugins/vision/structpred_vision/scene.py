"""A parsed image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp

from .data.legend import Legend
from .images import Photo, Size
from .regions import bounding_boxes, loops


@dataclass(eq=False, repr=False)
class Scene:
    """An image's tree of regions. `tree.labels` are class ids, and its leaves are superpixels."""

    tree: sp.Tree
    segments: NDArray[np.int32]  # the leaf at each place; it spans the image, but may be smaller
    size: Size  # of the upright image: width, height
    photo: Photo
    legend: Legend
    scene_type: str | None = None

    @property
    def labels(self) -> NDArray[Any]:
        """Each node's class id."""
        assert self.tree.labels is not None
        return self.tree.labels

    @cached_property
    def classes(self) -> dict[int, str]:
        """The name of each class id in the tree."""
        return {label: self.legend.name(label) for label in np.unique(self.labels).tolist()}

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """Each node's area, in pixels of the full image."""
        pixels_per_cell = self.size[0] * self.size[1] / self.segments.size
        return self.tree.totals(np.bincount(self.segments.ravel()) * pixels_per_cell)

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """Each node's left, top, right and bottom in the full image."""
        # With the far sides negated, a parent's box is the least of its children's.
        signs = np.array([1, 1, -1, -1])
        boxes = np.empty((len(self.labels), 4), np.int64)
        leaves = self.tree.n_leaves
        boxes[:leaves] = np.rint(bounding_boxes(self.segments) * np.tile(self.size, 2)) * signs
        for node, (left, right) in enumerate(self.tree.children.tolist(), leaves):
            np.minimum(boxes[left], boxes[right], out=boxes[node])
        boxes *= signs
        return boxes

    def mask(self) -> NDArray[Any]:
        """The class id of each pixel of the full image."""
        return self.paint(self.labels.astype(np.uint8 if self.labels.max() < 256 else np.uint16))

    def paint(self, values: NDArray[Any], size: Size | None = None) -> NDArray[Any]:
        """A full-size map of a whole number that is given for each leaf, such as `tree.cut()`."""
        painted = np.empty((size or self.size)[::-1], values.dtype)
        loops.enlarge_labels(values[self.segments], painted)
        return painted

    def leaves_of(self, node: int) -> NDArray[np.bool_]:
        """For each leaf, whether it lies in a node's region."""
        spans = self.tree.spans()
        places = spans[: self.tree.n_leaves, 0]
        inside: NDArray[np.bool_] = (spans[node, 0] <= places) & (places < spans[node, 1])
        return inside

    def shares(self) -> dict[int, float]:
        """Each class id's share of the image, the largest first."""
        leaves = self.tree.n_leaves
        totals = np.bincount(self.labels[:leaves], self.areas[:leaves]) / self.areas[-1]
        return {int(k): float(totals[k]) for k in np.argsort(-totals)[: np.count_nonzero(totals)]}

    def __repr__(self) -> str:
        return f"<Scene of {self.photo}: {', '.join(map(self.legend.name, self.shares()))}>"
