"""The output formats."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import structpred as sp
from structpred_vision.outputs.drawing import png
from structpred_vision.outputs.page import PAGE_PIXELS, merge_page
from structpred_vision.region_tree import RegionTree

from .result import Segmentation


def labels_tiff(result: Segmentation) -> bytes:
    """The objects' ids at full size. A volume is never in memory whole."""
    from .reading.tiff import write_labels

    graph, ids = result.graph, result.leaf_ids()
    sizes = {
        f"PhysicalSize{k}": size
        for k, size in zip(graph.axes, graph.voxel_size or (), strict=False)
    }
    is_ome = graph.axes in ("YX", "ZYX")  # OME allows no other order
    planes, shape = graph.fragments.planes(ids), graph.fragments.shape
    return write_labels(planes, shape, ids.dtype, axes=graph.axes, **(sizes if is_ome else {}))


def record(result: Segmentation) -> dict[str, Any]:
    """The tree as JSON values. docs/segmentation.md explains each key."""
    tree, graph, shape = result.tree, result.graph, result.graph.fragments.shape
    nodes, ids = result.cut_nodes(), result.leaf_ids()
    node_of = np.zeros(int(ids.max()) + 1, int)
    node_of[ids] = nodes
    found = {
        "image": graph.name,
        "shape": shape,
        "axes": graph.axes,
        "threshold": round(float(tree.threshold), 4),
        "objects": node_of[1:].tolist(),
    }
    if len(shape) == 2:
        regions = RegionTree(tree, graph.leaf_map(), (shape[1], shape[0]))
        return found | {"nodes": regions.node_records(), "segments": regions.segment_runs()}
    columns = {
        "id": range(2 * tree.n_leaves - 1),
        "score": [None] * tree.n_leaves + tree.scores.astype(float).round(4).tolist(),
        "area": tree.totals(graph.sizes).astype(int).tolist(),
        "children": [[]] * tree.n_leaves + tree.children.tolist(),
    }
    rows = zip(*columns.values(), strict=True)
    return found | {"nodes": [dict(zip(columns, row, strict=True)) for row in rows]}


def fragments_tiff(result: Segmentation) -> bytes:
    """The leaf of each cell, to go with the tree's JSON."""
    from .reading.tiff import write_labels

    fragments = result.graph.fragments
    planes = fragments.planes(np.arange(fragments.n_leaves, dtype=np.uint32))
    return write_labels(planes, fragments.shape, np.uint32, axes=result.graph.axes)


def to_json(result: Segmentation) -> str:
    """The `record`, on one line."""
    return json.dumps(record(result), separators=(",", ":"))


def page(result: Segmentation) -> str:
    """The merge page of a 2-D image."""
    graph = result.graph
    if len(graph.axes) != 2:
        raise sp.StructpredError("the merge page is for 2-D images: use labels, json or overlay")
    picture, regions = graph.picture(PAGE_PIXELS), len(np.unique(result.cut_nodes()))
    return merge_page(
        picture, result.tree, graph.leaf_map(), title=Path(graph.name).name, n_regions=regions
    )


def summary(result: Segmentation) -> str:
    """The image and its number of objects, with a tab between."""
    name = result.graph.name.replace("\t", " ").replace("\n", " ")
    return f"{name}\t{result.n_objects}"


FORMATS = {
    "labels": sp.Format(labels_tiff, suffix=".tif"),
    "overlay": sp.Format(lambda result: png(result.overlay()), suffix=".png"),
    "json": sp.Format(to_json, suffix=".json"),
    "jsonl": sp.Format(to_json, missing="null"),
    "html": sp.Format(page, suffix=".html"),
    "fragments": sp.Format(fragments_tiff, suffix=".tif"),
    "summary": sp.Format(summary),
}
