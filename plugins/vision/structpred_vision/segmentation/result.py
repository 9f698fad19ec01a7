"""A segmented image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import structpred as sp
from structpred_vision.images import MAX_PIXELS
from structpred_vision.outputs.drawing import draw_objects, png
from structpred_vision.regions import loops

from .featurizer import FragmentGraph

BACKGROUND, OBJECT = "background", "object"
_NOTEBOOK_PIXELS = 500_000


@dataclass(eq=False, repr=False)
class Segmentation:
    """An image's tree of regions, and the objects that a cut of it gives.

    `numpy.asarray` gives its `labels`, and a notebook draws it.

    Attributes:
        tree: Its leaves are the fragments, and each score is the chance that a merge is right.
        count: How many objects to cut it into; by default, the tree's threshold decides.
    """

    tree: sp.Tree
    count: int | None = None

    @property
    def graph(self) -> FragmentGraph:
        """The fragments, with their features."""
        assert isinstance(self.tree.input, FragmentGraph)
        return self.tree.input

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The object of each pixel or voxel, counted from 1. The background, if any, is 0."""
        return self.cut()

    @property
    def fragments(self) -> NDArray[np.int32]:
        """The leaf of each pixel or voxel."""
        return self.graph.fragments.paint(np.arange(self.tree.n_leaves, dtype=np.int32))

    @property
    def n_objects(self) -> int:
        """How many objects `labels` has."""
        return int(self.leaf_ids().max())

    def cut(self, threshold: float | None = None, *, count: int | None = None) -> NDArray[Any]:
        """As `labels`, at another cut.

        Args:
            threshold: A higher one gives more and smaller objects.
            count: Or else the number of objects, as far as the fragments allow.
        """
        return self.graph.fragments.paint(self.leaf_ids(threshold, count=count))

    def leaf_ids(self, threshold: float | None = None, *, count: int | None = None) -> NDArray[Any]:
        """[leaves]: each fragment's object, at the cut that `cut` would make."""
        nodes = self.cut_nodes(threshold, count=count)
        objects = np.unique(nodes[self._is_object[nodes]])
        ids = np.zeros(len(self._is_object), np.uint16 if len(objects) < 2**16 else np.uint32)
        ids[objects] = np.arange(1, len(objects) + 1)
        found: NDArray[Any] = ids[nodes]
        return found

    def cut_nodes(
        self, threshold: float | None = None, *, count: int | None = None
    ) -> NDArray[Any]:
        """[leaves]: the node of the tree that is each fragment's region, at that cut."""
        if threshold is None and count is None:
            count = self.count
        if count is None or count < 1:
            return self.tree.cut_nodes(threshold, count=count)
        # Undo the merges from the top, until there are enough regions that are not background.
        tree, is_object = self.tree, self._is_object.astype(int)
        gains = is_object[tree.children].sum(axis=1) - is_object[tree.n_leaves :]
        order = np.argsort(tree.heights, kind="stable")[::-1]
        objects = np.cumsum(np.append(is_object[-1], gains[order]))
        return tree.cut_nodes(
            threshold, count=1 + int(np.argmax(objects >= min(count, objects.max())))
        )

    def overlay(self, pixels: int = MAX_PIXELS) -> Image.Image:
        """The objects over the image, or a volume's middle plane, in at most so many pixels."""
        picture = self.graph.picture(pixels)
        leaves = np.empty(picture.size[::-1], np.int32)
        loops.enlarge_labels(self.graph.leaf_map(), leaves)
        return draw_objects(picture, self.leaf_ids().take(leaves))

    @cached_property
    def _is_object(self) -> NDArray[np.bool_]:
        """For each node, whether most of it is not background."""
        tree, sizes = self.tree, self.graph.sizes
        if tree.labels is None:
            return np.ones(2 * tree.n_leaves - 1, bool)
        return tree.totals(sizes * np.where(tree.labels[: tree.n_leaves] == BACKGROUND, -1, 1)) > 0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.labels, dtype, copy=copy)

    def _repr_png_(self) -> bytes:
        return png(self.overlay(_NOTEBOOK_PIXELS))

    def __repr__(self) -> str:
        return f"<Segmentation of {self.graph.name}: {self.n_objects} objects>"
