"""The regions of other images that are nearest to a query's (the paper's section 6.3)."""

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .outputs.drawing import fitted, font_for
from .scene import Scene

_QUERIES = 6
_SMALLEST_SHARE = 0.01
_TILE, _CAPTION, _GAP = 160, 18, 6
_BACKGROUND = "#404040"


class Region(NamedTuple):
    """A node of a scene's tree, and how far its vector is from a query's."""

    scene: Scene
    node: int
    distance: float = 0.0


def uniform_nodes(scene: Scene) -> NDArray[np.bool_]:
    """Whether all the nodes of each subtree have one label."""
    differs = scene.labels[scene.tree.children] != scene.labels[scene.tree.n_leaves :, None]
    uniform = [True] * scene.tree.n_leaves
    for (left, right), mixed in zip(scene.tree.children.tolist(), differs.any(axis=1), strict=True):
        uniform.append(uniform[left] and uniform[right] and not mixed)
    return np.array(uniform)


def nearest_regions(query: Scene, scenes: Iterable[Scene], count: int) -> list[list[Region]]:
    """A row for each of the query's largest one-class subtrees: itself, then its nearest.

    Each scene gives a row at most one region, since a region's own parts are all near it.
    """
    uniform, parents = uniform_nodes(query), query.tree.parents
    whole = _visible(query, uniform & ((parents < 0) | ~uniform[parents]))
    nodes = whole[np.argsort(-query.areas[whole])[:_QUERIES]]
    rows: list[list[Region]] = [[] for _ in nodes]
    for scene in scenes:
        candidates = _visible(scene, uniform_nodes(scene))
        for row, node in zip(rows, nodes, strict=True):
            offsets = scene.tree.vectors[candidates] - query.tree.vectors[node]
            distances = np.linalg.norm(offsets, axis=1)
            best = Region(scene, int(candidates[distances.argmin()]), float(distances.min()))
            row[:] = heapq.nsmallest(count, [*row, best], key=lambda region: region.distance)
    return [[Region(query, int(node)), *row] for node, row in zip(nodes, rows, strict=True)]


def contact_sheet(rows: list[list[Region]]) -> Image.Image:
    """Like the paper's Figure 5: each region cut out, with its query at the left."""
    across, down = _TILE + _GAP, _TILE + _CAPTION + _GAP
    sheet = Image.new("RGB", (len(rows[0]) * across + 3 * _GAP, len(rows) * down + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    draw.line((across + _GAP, 0, across + _GAP, sheet.height), "gray")
    for y, row in enumerate(rows):
        for x, (scene, node, distance) in enumerate(row):
            left, top = _GAP + x * across + (_GAP if x else 0), _GAP + y * down
            sheet.paste(_tile(scene, node), (left, top))
            name = getattr(scene.photo.source, "name", "image")
            caption = f"{distance:.2f}  {name}" if x else scene.classes[scene.labels[node]]
            font = font_for([caption], 11)
            draw.text((left, top + _TILE + 2), fitted(caption, font, _TILE), "black", font)
    return sheet


def _visible(scene: Scene, chosen: NDArray[np.bool_]) -> NDArray[Any]:
    """The chosen nodes that are large enough to recognize, or else the largest of them."""
    least = min(_SMALLEST_SHARE * scene.areas[-1], scene.areas[chosen].max())
    return np.flatnonzero(chosen & (scene.areas >= least))


def _tile(scene: Scene, node: int) -> Image.Image:
    picture, _ = scene.photo.read(8 * _TILE**2)
    inside = Image.fromarray(scene.paint(scene.leaves_of(node).view(np.uint8), picture.size) * 255)
    faded = Image.blend(picture, Image.new("RGB", picture.size, _BACKGROUND), 0.88)
    region = Image.composite(picture, faded, inside).crop(inside.getbbox())
    scale = _TILE / max(region.size)
    region = region.resize([max(1, round(side * scale)) for side in region.size])
    tile = Image.new("RGB", (_TILE, _TILE), _BACKGROUND)
    tile.paste(region, ((_TILE - region.width) // 2, (_TILE - region.height) // 2))
    return tile
