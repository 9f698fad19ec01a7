"""The ways to write a `Scene`."""

import json
from typing import Any

import numpy as np
from PIL import Image

import structpred as sp
from structpred_vision.colors import Color
from structpred_vision.images import MAX_PIXELS
from structpred_vision.scene import Scene

from .drawing import above_legend, png, tint
from .page import PAGE_PIXELS, merge_page

_WORTH_NAMING = 0.1  # the probability from which the page names a second class


def overlay(scene: Scene) -> Image.Image:
    """The full-size picture tinted by class, with its classes or objects outlined, and a legend."""
    picture, _ = scene.photo.read(MAX_PIXELS)
    labels = scene.labels[: scene.tree.n_leaves]
    objects = scene.tree.cut() if scene.has_instances else np.zeros_like(labels)
    kinds, numbers = np.unique(np.stack([labels, objects], axis=1), axis=0, return_inverse=True)
    regions = scene.paint(numbers.ravel().astype(np.uint8 if len(kinds) <= 256 else np.uint16))
    colors = [scene.legend.color(label) for label in kinds[:, 0].tolist()]
    entries: list[tuple[str, Color | None]] = [
        (f"{scene.legend.name(label)} {max(share, 0.01):.0%}", scene.legend.color(label))
        for label, share in scene.shares().items()
    ]
    if scene.scene_type:
        entries.insert(0, (f"{scene.scene_type}:", None))
    return above_legend(tint(picture, regions, colors), entries)


def summary(scene: Scene) -> str:
    """The image, its scene type if the model has any, and its classes, between tabs."""
    shares = ", ".join(f"{scene.legend.name(k)} {share:.0%}" for k, share in scene.shares().items())
    objects = f"{scene.tree.cut().max() + 1} objects" if scene.has_instances else None
    cells = filter(None, [str(scene.photo), scene.scene_type, shares, objects])
    return "\t".join(cell.replace("\t", " ").replace("\n", " ") for cell in cells)


def record(scene: Scene) -> dict[str, Any]:
    """The whole tree as a JSON object."""
    tree = scene.tree
    return {
        "image": str(scene.photo),
        "width": scene.size[0],
        "height": scene.size[1],
        "scene_type": scene.scene_type,
        "regions": np.unique(tree.cut_nodes()).tolist() if tree.calibrated else None,
        "nodes": scene.node_records(
            label=[scene.classes[label] for label in scene.labels.tolist()],
            class_id=scene.labels.tolist(),
            probabilities=_probabilities_by_name(scene),
        ),
        "segments": scene.segment_runs(),
    }


def to_json(scene: Scene) -> str:
    """`record`, on one line."""
    return json.dumps(record(scene), separators=(",", ":"))


def page(scene: Scene) -> str:
    """The merge page, with each region in its class's color."""
    name = getattr(scene.photo.source, "name", "image")
    colors = {label: scene.legend.color(label) for label in scene.classes}
    return merge_page(
        scene.photo.read(PAGE_PIXELS)[0],
        scene.tree,
        scene.segments,
        title=f"{name}: {scene.scene_type}" if scene.scene_type else name,
        labels=list(map(_likeliest, _probabilities_by_name(scene))),
        colors=[colors[label] for label in scene.labels.tolist()],
        legend={scene.classes[label]: color for label, color in colors.items()},
    )


def _probabilities_by_name(scene: Scene) -> list[dict[str, float]]:
    names = [scene.legend.name(class_id) for class_id in scene.class_ids.tolist()]
    distinct = list(dict.fromkeys(names))  # two ids may share a name
    totals = np.zeros((len(distinct), len(scene.probabilities)))
    np.add.at(totals, [distinct.index(name) for name in names], scene.probabilities.T)
    return [dict(zip(distinct, row, strict=True)) for row in totals.T.round(4).tolist()]


def _likeliest(probabilities: dict[str, float]) -> str:
    first, *rest = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    names = [first, *(name for name in rest[:1] if probabilities[name] >= _WORTH_NAMING)]
    return " or ".join(f"{name} {probabilities[name]:.0%}" for name in names)


FORMATS = {
    "overlay": sp.Format(lambda scene: png(overlay(scene)), suffix=".png"),
    "mask": sp.Format(lambda scene: png(Image.fromarray(scene.mask())), suffix=".png"),
    "instances": sp.Format(lambda scene: png(Image.fromarray(scene.instances())), suffix=".png"),
    "json": sp.Format(to_json, suffix=".json"),
    "jsonl": sp.Format(to_json, missing="null"),
    "html": sp.Format(page, suffix=".html"),
    "summary": sp.Format(summary),
}
