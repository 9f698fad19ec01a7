"""How good labeled pixels, trees and scene types are."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

import structpred as sp

from .data.annotations import Annotation
from .data.masks import VOID, Mask, check_size
from .scene import Scene

Confusion = Counter[tuple[int, int]]  # pixels by true and predicted class


def correct_trees(annotation: Annotation, segments: Any) -> sp.CorrectTrees:
    """Connected superpixels of one class belong together; with instances, those of one object.

    Args:
        annotation: The right answer.
        segments: [rows, columns]: the superpixel at each place of the image.
    """
    classes = annotation.classes.majority(segments)
    objects = classes if annotation.instances is None else annotation.instances.majority(segments)
    kinds, groups = np.unique(np.stack([classes, objects], axis=1), axis=0, return_inverse=True)
    groups = np.where(classes == VOID, -1, groups.ravel())
    return sp.CorrectTrees.from_groups(groups, labels=dict(enumerate(kinds[:, 0].tolist())))


def confusion(truth: Mask, guess: Mask) -> Confusion:
    """Counts the stretches over which neither mask changes. Void pixels count nowhere."""
    ends = [np.cumsum(mask.lengths) for mask in (truth, guess)]
    stops = np.union1d(*ends)
    values = [
        m.values[np.searchsorted(e, stops)] for m, e in zip((truth, guess), ends, strict=True)
    ]
    # Complex numbers sort as pairs do, and far faster than rows.
    pairs, pair_of = np.unique(values[0] + 1j * values[1], return_inverse=True)
    pixels = np.bincount(pair_of, np.diff(stops, prepend=0))
    return Counter(
        {
            (int(pair.real), int(pair.imag)): int(count)
            for pair, count in zip(pairs, pixels, strict=True)
            if pair.real != VOID
        }
    )


def pixel_figures(pixels: Confusion) -> dict[str, float]:
    """Class accuracy is a mean over the true classes, and IoU over the true or predicted ones."""
    if not pixels:
        raise sp.StructpredError("every pixel of the masks is void")
    true, guessed = Counter[int](), Counter[int]()
    for (truth, guess), count in pixels.items():
        true[truth] += count
        guessed[guess] += count
    right = {label: pixels[label, label] for label in (true + guessed).keys() - {VOID}}
    return {
        "pixel_accuracy": sum(right.values()) / true.total(),
        "class_accuracy": fmean(right[label] / true[label] for label in true),
        "mean_iou": fmean(hits / (true[k] + guessed[k] - hits) for k, hits in right.items()),
    }


class SceneMetric(sp.Metric):
    """Of `Scene`s against `Annotation`s, at the images' full size."""

    def count(
        self, predictions: Sequence[Scene], references: Sequence[Annotation]
    ) -> dict[str, Any]:
        pairs = list(zip(predictions, map(Annotation.of, references), strict=True))
        for scene, truth in pairs:
            check_size(truth.name, truth.classes.size, scene.photo, scene.size)
            scene.legend.check_same_names(truth.legend, "the model", "the data")
        pixels = sp.parallel_map(lambda p: confusion(p[1].classes, Mask.of(p[0].mask())), pairs)
        correct = sp.parallel_map(lambda p: correct_trees(p[1], p[0].segments), pairs)
        typed = [
            scene.scene_type.casefold() == truth.scene_type.casefold()
            for scene, truth in pairs
            if scene.scene_type and truth.scene_type
        ]
        return {
            "pixels": sum(pixels, Counter()),
            "typed": len(typed),
            "rightly_typed": sum(typed),
            **sp.Purity().count([scene.tree for scene in predictions], correct),
        }

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        figures = pixel_figures(counts["pixels"]) | sp.Purity().figures(counts)
        if counts["typed"]:
            figures["scene_accuracy"] = counts["rightly_typed"] / counts["typed"]
        return figures
