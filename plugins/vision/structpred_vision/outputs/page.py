"""The merge page: a picture, and a slider that moves through its tree."""

import base64
import html
import io
import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from string import Template

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import structpred as sp
from structpred_vision.colors import Color, distinct_color
from structpred_vision.region_tree import RegionTree

PAGE_PIXELS = 600_000
"""The size at which a picture is worth showing on the page."""


def merge_page(
    picture: Image.Image,
    tree: sp.Tree,
    segments: NDArray[np.int32],
    *,
    title: str,
    n_regions: int | None = None,
    labels: Sequence[str] | None = None,
    colors: Sequence[Color] | None = None,
    legend: Mapping[str, Color] | None = None,
) -> str:
    """One self-contained HTML page.

    Args:
        picture: In RGB, of about `PAGE_PIXELS`.
        tree: The merges.
        segments: [rows, columns]: the leaf at each place. It spans the picture, at any size.
        title: Plain text. Pages get passed on, so it should not be a path.
        n_regions: Where the slider starts; by default, at the tree's own cut.
        labels: What to call each node, if it has a class.
        colors: Each node's; by default, a region keeps the color of its larger part.
        legend: Names to list under the picture, with their colors.
    """
    regions = RegionTree(tree, segments, picture.size)
    if n_regions is None:
        n_regions = int(tree.cut().max()) + 1 if tree.calibrated else -(-tree.n_leaves // 8)
    data = {
        "nodes": regions.node_records(**({"label": list(labels)} if labels else {})),
        "segments": regions.segment_runs(picture.size),
        "order": (tree.n_leaves + np.argsort(tree.heights, kind="stable")).tolist(),
        "colors": colors or _inherited_colors(regions),
        "legend": list((legend or {}).items()),
        "start": tree.n_leaves - n_regions,
    }
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=90, comment=b"")  # Pillow would copy the file's own comment
    return _template().substitute(
        title=html.escape(title),
        picture=base64.b64encode(jpeg.getvalue()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _inherited_colors(regions: RegionTree) -> list[Color]:
    colors, areas = list(map(distinct_color, range(regions.tree.n_leaves))), regions.areas
    for left, right in regions.tree.children.tolist():
        colors.append(colors[left if areas[left] >= areas[right] else right])
    return colors


@cache
def _template() -> Template:
    return Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
