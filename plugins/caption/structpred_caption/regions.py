"""The parts of an image that a word can point at, and their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import Device, namespace, to_numpy
from structpred.threads import serial_blas

from . import vision
from .settings import CaptionSettings

_WINDOW_SHARE = 3 / 16
"""Of the image's side, for the windows of a grid."""


class Region(NamedTuple):
    """In pixels of the upright image."""

    box: tuple[int, int, int, int]
    """Left, top, right, bottom."""
    outline: list[list[tuple[int, int]]] | None = None
    """Closed polygons, where regions come from the scene's tree."""


class Regions(Protocol):
    """A way to cover an image with regions, which may overlap."""

    def pooling(self, grid: tuple[int, int]) -> NDArray[np.float32]:
        """[regions, patches]: each patch's share of each region."""

    def union(self, indices: NDArray[Any]) -> Region:
        """The largest connected part of what these regions cover."""


@dataclass(frozen=True)
class GridRegions:
    """Overlapping windows, so many across and so many down."""

    across: int
    size: tuple[int, int]

    def pooling(self, grid: tuple[int, int]) -> NDArray[np.float32]:
        """[windows, patches]: the share of each window that each patch of the `grid` has."""
        return _grid_pooling(self.across, grid)

    def union(self, indices: NDArray[Any]) -> Region:
        """The box of the largest connected part of the windows at `indices`."""
        chosen = np.zeros((self.across, self.across), np.bool_)
        chosen.flat[indices] = True
        down, across = (_windows(self.across)[places] for places in _largest_part(chosen).nonzero())
        corners = np.array([[across.min(), down.min()], [across.max(), down.max()]])
        return Region(_box(corners * self.size))


def _largest_part(mask: NDArray[np.bool_]) -> Any:
    from scipy.ndimage import label

    parts, _ = label(mask)
    return parts == np.bincount(parts[mask]).argmax()


def _box(points: NDArray[Any]) -> tuple[int, int, int, int]:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return round(left), round(top), round(right), round(bottom)


@cache
def _windows(count: int) -> NDArray[np.float64]:
    """Where each window starts and stops along a side of length 1."""
    length = max(_WINDOW_SHARE, 1 / count)
    starts = np.linspace(0, 1 - length, count)
    return np.stack([starts, starts + length], axis=1)


@cache
def _grid_pooling(across: int, grid: tuple[int, int]) -> NDArray[np.float32]:
    def shares(patches: int) -> Any:
        starts, stops = _windows(across).T[:, :, None]
        covered = np.diff(np.linspace(0, 1, patches + 1).clip(starts, stops))
        return covered / (stops - starts)

    return np.kron(*map(shares, grid)).astype(np.float32)


class TreeRegions:
    """The `count` nodes of a `scene`'s tree that are largest and last longest before merging."""

    def __init__(self, scene: vision.Scene, count: int) -> None:
        tree = scene.tree
        heights = np.concatenate([np.zeros(tree.n_leaves), tree.heights])
        lifetimes = np.where(tree.parents < 0, 1, heights[tree.parents] - heights)
        nodes = np.argsort(-lifetimes * np.sqrt(scene.areas), kind="stable")
        # Most of the image would speak for every word, and so point at nothing.
        nodes = nodes[(scene.areas[nodes] <= scene.areas[-1] / 3) | (nodes < tree.n_leaves)]
        # A small tree repeats its nodes, so that all images have as many regions.
        nodes = np.resize(nodes, count)
        spans = tree.spans()
        places = spans[: tree.n_leaves, 0]
        self._members = (spans[nodes, :1] <= places) & (places < spans[nodes, 1:])
        self._segments, self._size = scene.segments, scene.size

    def pooling(self, grid: tuple[int, int]) -> NDArray[np.float32]:
        """[nodes, patches]: the share of each node that each patch of the `grid` has."""
        (height, width), (rows, columns) = self._segments.shape, grid
        patches = (np.arange(height) * rows // height)[:, None] * columns
        patches = patches + np.arange(width) * columns // width
        leaves, count = self._members.shape[1], rows * columns
        cells = self._segments.astype(np.int64) * count + patches
        areas = np.bincount(cells.ravel(), minlength=leaves * count).reshape(leaves, count)
        covered = self._members.astype(np.float32) @ areas.astype(np.float32)
        return np.asarray(covered / covered.sum(axis=1, keepdims=True), np.float32)

    def union(self, indices: NDArray[Any]) -> Region:
        """The outline of the largest connected part of the nodes at `indices`."""
        from skimage.measure import approximate_polygon, find_contours

        mask = _largest_part(self._members[indices].any(axis=0)[self._segments])
        scale = np.array(self._size) / mask.shape[::-1]
        lines = [(line[:, ::-1] - 0.5) * scale for line in find_contours(np.pad(mask, 1), 0.5)]
        corners = (np.rint(approximate_polygon(line, scale[0])).astype(int) for line in lines)
        outline = [list(map(tuple, polygon.tolist())) for polygon in corners]
        return Region(_box(np.concatenate(lines)), outline)


class EncodedImage(NamedTuple):
    """An image's features, and where its regions lie."""

    regions: NDArray[Any]
    """[regions, width]"""
    summary: NDArray[Any]
    """[2 * width]: the encoder's own summary, then the mean of the patches."""
    layout: Regions
    size: tuple[int, int]


class Features(NamedTuple):
    """Those of several images: [images, regions, width] and [images, 2 * width], as float16."""

    regions: NDArray[Any]
    summaries: NDArray[Any]

    @classmethod
    def of(cls, images: Sequence[EncodedImage]) -> "Features":
        """Stacks the arrays of `images`."""
        regions = np.array([image.regions for image in images], np.float16)
        return cls(regions, np.array([image.summary for image in images], np.float16))

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        """The images of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, rows: Any) -> "Features":
        """The images at `rows`, a slice or an array of indices."""
        return Features(self.regions[rows], self.summaries[rows])


class RegionEncoder:
    """Runs the image encoder, and pools its patches into regions.

    Args:
        settings: They choose the featurizer and the regions.
        device: Where the encoder runs.
    """

    def __init__(self, settings: CaptionSettings, device: Device) -> None:
        self.featurizer = vision.patch_featurizer(settings.featurizer)
        self._settings, self._device = settings, device

    def encode(self, items: Sequence[object]) -> list[EncodedImage]:
        """The features of each of the `items`, which are paths, PIL images or arrays."""
        graphs = self.featurizer.transform(items, self._device)
        if not isinstance(graphs[0], vision.Patches):
            raise sp.StructpredError(vision.NOT_PATCHES)
        across, layouts = self._settings.grid, list[Regions]()
        if self._settings.regions == "tree":
            layouts += (TreeRegions(scene, across**2) for scene in self._parser.predict(items))
        else:
            layouts += (GridRegions(across, graph.size) for graph in graphs)
        encoded = []
        with serial_blas():
            for graph, layout in zip(graphs, layouts, strict=True):
                patches = graph.features
                regions = namespace(patches).asarray(layout.pooling(graph.grid)) @ patches
                summary = np.append(to_numpy(graph.summary), to_numpy(patches.mean(axis=0)))
                encoded.append(EncodedImage(to_numpy(regions), summary, layout, graph.size))
        return encoded

    @cached_property
    def _parser(self) -> vision.SceneParser:
        return vision.load_scene_parser(self._settings.scene_model, self._device)
