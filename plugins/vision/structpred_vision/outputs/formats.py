"""The output formats."""

import base64
import html
import io
import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from PIL import Image

import structpred as sp
from structpred_vision.data.masks import Mask
from structpred_vision.scene import Scene

from .drawing import overlay

_PAGE_PIXELS = 600_000


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1 if image.mode == "RGB" else 6)
    return buffer.getvalue()


def summary(scene: Scene) -> str:
    """The image, its scene type if the model has any, and its classes, between tabs."""
    shares = ", ".join(f"{scene.legend.name(k)} {share:.0%}" for k, share in scene.shares().items())
    cells = filter(None, [str(scene.photo), scene.scene_type, shares])
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells)


def record(scene: Scene) -> dict[str, Any]:
    """Nodes are a flat list, the leaves first and the root last, as trees can be very deep."""
    tree, no_merge = scene.tree, [None] * scene.tree.n_leaves
    columns = {
        "id": range(len(scene.labels)),
        "label": [scene.classes[label] for label in scene.labels.tolist()],
        "class_id": scene.labels.tolist(),
        "score": no_merge + tree.scores.astype(float).round(4).tolist(),
        "area": np.rint(scene.areas).astype(int).tolist(),
        "box": scene.boxes.tolist(),
        "children": [[]] * tree.n_leaves + tree.children.tolist(),
    }
    return {
        "image": str(scene.photo),
        "width": scene.size[0],
        "height": scene.size[1],
        "scene_type": scene.scene_type,
        "regions": np.unique(tree.cut_nodes()).tolist() if tree.calibrated else None,
        "nodes": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "segments": _runs(Mask.of(scene.segments)),
    }


def to_json(scene: Scene) -> str:
    return json.dumps(record(scene), separators=(",", ":"))


def page(scene: Scene) -> str:
    picture, _ = scene.photo.read(_PAGE_PIXELS)
    leaves = np.arange(scene.tree.n_leaves, dtype=np.int32)
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    data = record(scene) | {
        "image": None,  # a page gets passed on, and a path is private
        "segments": _runs(Mask.of(scene.paint(leaves, picture.size))),
        "order": (len(leaves) + np.argsort(scene.tree.heights, kind="stable")).tolist(),
        "colors": {label: scene.legend.color(label) for label in scene.classes},
    }
    return _template().substitute(
        title=html.escape(getattr(scene.photo.source, "name", "image")),
        picture=base64.b64encode(buffer.getvalue()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _runs(mask: Mask) -> dict[str, Any]:
    width, height = mask.size
    leaves, lengths = mask.values.tolist(), mask.lengths.tolist()
    return {"width": width, "height": height, "leaves": leaves, "lengths": lengths}


@cache
def _template() -> Template:
    return Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))


FORMATS = {
    "overlay": sp.Format(lambda scene: png(overlay(scene)), suffix=".png"),
    "mask": sp.Format(lambda scene: png(Image.fromarray(scene.mask())), suffix=".png"),
    "json": sp.Format(to_json, suffix=".json"),
    "jsonl": sp.Format(to_json, missing="null"),
    "html": sp.Format(page, suffix=".html"),
    "summary": sp.Format(summary),
}
