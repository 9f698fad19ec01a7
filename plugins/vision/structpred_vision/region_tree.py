"""A tree whose nodes are regions of a picture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp

from .data.masks import Mask
from .images import Size
from .regions import bounding_boxes, loops


@dataclass(eq=False, repr=False)
class RegionTree:
    """Where in a picture each node of a tree lies.

    Attributes:
        tree: Its leaves are superpixels.
        segments: [rows, columns], the leaf at each place. It spans the picture, but may be smaller.
        size: The upright picture's width and height.
    """

    tree: sp.Tree
    segments: NDArray[np.int32]
    size: Size

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """[nodes]: each node's area, in pixels of the full picture."""
        pixels_per_cell = self.size[0] * self.size[1] / self.segments.size
        return self.tree.totals(np.bincount(self.segments.ravel()) * pixels_per_cell)

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """[nodes, 4]: each node's left, top, right and bottom in the full picture."""
        # With the far sides negated, a parent's box is the least of its children's.
        signs, leaves = np.array([1, 1, -1, -1]), self.tree.n_leaves
        boxes = np.empty((2 * leaves - 1, 4), np.int64)
        boxes[:leaves] = np.rint(bounding_boxes(self.segments) * np.tile(self.size, 2)) * signs
        for node, (left, right) in enumerate(self.tree.children.tolist(), leaves):
            np.minimum(boxes[left], boxes[right], out=boxes[node])
        boxes *= signs
        return boxes

    def paint(self, values: NDArray[Any], size: Size | None = None) -> NDArray[Any]:
        """Spreads a whole number for each leaf, such as `tree.cut()`, over the pixels.

        Args:
            values: [leaves].
            size: The result's width and height; by default, the full picture's.

        Returns:
            [height, width], of the type of `values`.
        """
        painted = np.empty((size or self.size)[::-1], values.dtype)
        loops.enlarge_labels(values[self.segments], painted)
        return painted

    def leaves_of(self, node: int) -> NDArray[np.bool_]:
        """[leaves]: whether each leaf lies in the region of `node`."""
        spans = self.tree.spans()
        places = spans[: self.tree.n_leaves, 0]
        inside: NDArray[np.bool_] = (spans[node, 0] <= places) & (places < spans[node, 1])
        return inside

    def node_records(self, **more: list[Any]) -> list[dict[str, Any]]:
        """The nodes as JSON objects. It is a flat list, as trees can be very deep.

        Args:
            **more: Further keys, each with a value for every node.

        Returns:
            The leaves first and the root last: `id`, `score`, `area`, `box` and `children`.
        """
        tree = self.tree
        columns = {
            "id": range(len(self.areas)),
            **more,
            "score": [None] * tree.n_leaves + tree.scores.astype(float).round(4).tolist(),
            "area": np.rint(self.areas).astype(int).tolist(),
            "box": self.boxes.tolist(),
            "children": [[]] * tree.n_leaves + tree.children.tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def segment_runs(self, size: Size | None = None) -> dict[str, Any]:
        """The map of leaves as a JSON object of row-major runs, at its own size or at `size`."""
        leaves = np.arange(self.tree.n_leaves, dtype=np.int32)
        runs = Mask.of(self.segments if size is None else self.paint(leaves, size))
        return {
            "width": runs.size[0],
            "height": runs.size[1],
            "leaves": runs.values.tolist(),
            "lengths": runs.lengths.tolist(),
        }
