"""A world of colored squares, and a featurizer that needs no network."""

import json

import numpy as np
from PIL import Image

import structpred as sp

COLORS = {"red": (230, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 230), "white": (250,) * 3}
SIDE = 48
SMALL = {
    "featurizer": "toy-patches",
    "grid": 3,
    "max_length": 8,
    "detector": {"trainer": {"epochs": 30, "learning_rate": 0.1}},
    "maxent": {"beam": 4, "trainer": {"epochs": 15}},
    "recurrent": {"beam": 4, "width": 16, "units": 16, "dropout": 0, "learning_rate": 0.03},
    "similarity": {"width": 16, "dropout": 0, "trainer": {"epochs": 12, "learning_rate": 0.03}},
    "recurrent.trainer.epochs": 30,
}


class ToyPatches(sp.Featurizer):
    def read(self, item):
        if isinstance(item, np.ndarray):
            return Image.fromarray(item)
        try:
            with Image.open(item) as image:
                return image.convert("RGB")
        except OSError as error:
            raise sp.StructpredError(f"{item}: not an image") from error

    def transform(self, items, device="auto"):
        return [self._graph(self.read(item)) for item in items]

    def _graph(self, image):
        patches = np.asarray(image.resize((8, 8), Image.Resampling.BOX)).reshape(64, 3) / 255
        features = np.hstack([patches, patches.min(axis=1, keepdims=True)]).astype(np.float32)
        graph = sp.Graph(features, [(0, 1)])
        graph.grid, graph.summary, graph.size = (8, 8), features.max(axis=0), image.size
        return graph


def square(color, left, top):
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    pixels[top : top + 14, left : left + 14] = COLORS[color]
    return pixels


def write_coco(path, count, seed, noun="square"):
    """Image `i` has the color `i % 4`."""
    random = np.random.default_rng(seed)
    (path.parent / "images").mkdir(exist_ok=True)
    images, annotations = [], []
    for index in range(count):
        color, name = list(COLORS)[index % 4], f"{path.stem}-{index}.png"
        pixels = square(color, *random.integers(SIDE - 14, size=2))
        Image.fromarray(pixels).save(path.parent / "images" / name)
        images.append({"id": 100 * seed + index, "file_name": name})
        for caption in (f"A {color} {noun}.", f"a {color} {noun} in the dark"):
            annotations.append({"image_id": images[-1]["id"], "caption": caption})
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path
