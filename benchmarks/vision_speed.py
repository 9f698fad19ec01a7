"""From JPEG to mask, beside scikit-image's hierarchical merging; and the region graph alone.

Times are CPU time, summed over threads, so they compare core for core.

    python benchmarks/vision_speed.py DATA/stanford-background/test/images
"""

import argparse
import time
from pathlib import Path

import higra
import numpy as np
from PIL import Image
from skimage import graph, segmentation

import structpred as sp
from structpred_vision.data.folders import find_images
from structpred_vision.outputs.drawing import png
from structpred_vision.regions import RegionGraph


def merge_colors(rag, source, target):
    merged = rag.nodes[target]
    for key in ("total color", "pixel count"):
        merged[key] += rag.nodes[source][key]
    merged["mean color"] = merged["total color"] / merged["pixel count"]


def color_distance(rag, source, target, neighbor):
    apart = rag.nodes[target]["mean color"] - rag.nodes[neighbor]["mean color"]
    return {"weight": np.linalg.norm(apart)}


def scikit_image_mask(path):
    image = np.asarray(Image.open(path).convert("RGB"))
    labels = segmentation.slic(image)
    rag = graph.rag_mean_color(image, labels)
    merged = graph.merge_hierarchical(labels, rag, 35, False, True, merge_colors, color_distance)
    return png(Image.fromarray(merged.astype(np.uint8)))


def higra_graph(labels):
    pixels = higra.get_4_adjacency_graph(labels.shape)
    return higra.make_region_adjacency_graph_from_labelisation(pixels, labels)


def each(function):
    return lambda items: list(map(function, items))


def compare(title, items, contenders):
    print(title)
    first = None
    for name, work in contenders.items():
        work(items[:2])
        cpu, wall = time.process_time(), time.perf_counter()
        work(items)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        first = first or cpu
        print(
            f"  {name:13} {1000 * cpu / len(items):6.1f} ms of CPU an image ({cpu / first:.1f}x), "
            f"on {cpu / wall:.1f} cores"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--count", type=int, default=64)
    arguments = parser.parse_args()
    paths, model = find_images([arguments.images])[: arguments.count], sp.load("scenes", "cpu")

    def masks(paths):
        return list(map(model.formats["mask"].render, model.stream(paths)))

    compare("JPEG to mask", paths, {"structpred": masks, "scikit-image": each(scikit_image_mask)})
    maps = [segmentation.slic(np.asarray(Image.open(path).convert("RGB"))) for path in paths[:16]]
    builders = {"structpred": RegionGraph, "Higra": higra_graph, "scikit-image": graph.RAG}
    compare("Region graph", maps, {name: each(build) for name, build in builders.items()})


if __name__ == "__main__":
    main()
