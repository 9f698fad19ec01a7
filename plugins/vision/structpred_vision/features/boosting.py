"""The paper's boosted pixel classifier, whose scores are features of the regions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structpred import StructpredError
from structpred_vision.regions import Floats, loops, means

from .appearance import Pyramid

PIXEL_FEATURES = 34
_DEPTH = 4
_INNER = 2**_DEPTH - 1
_RATE = 0.25
_PIXELS = 12_000


class Boosters(NamedTuple):
    """Two classifiers, as complete trees, each trained on half of the pictures.

    A training picture is scored by the one that never saw it, so its scores are no better than
    a new picture's will be. The arrays are [2, rounds, classes, nodes].
    """

    splits: NDArray[np.uint8]
    thresholds: Floats
    values: Floats

    def checked(self) -> "Boosters":
        """These arrays, which came from a file, once their shapes are known to fit."""
        shape = self.splits.shape
        if not (
            len(shape) == 4
            and (shape[0], shape[3]) == (2, _INNER)
            and self.thresholds.shape == shape
            and self.values.shape == (*shape[:3], _INNER + 1)
            and self.splits.dtype == np.uint8
            and self.splits.max() < PIXEL_FEATURES
        ):
            raise StructpredError("the model's pixel classifier is damaged")
        return Boosters(self.splits, self.thresholds.astype("f4"), self.values.astype("f4"))

    def scores(self, pyramid: Pyramid, segments: NDArray[Any], halves: Sequence[int]) -> Floats:
        """Each region's mean probability of each class, and its logarithm."""
        from scipy.special import softmax

        pixels = pixel_features(pyramid)
        x, pooled = pixels.reshape(-1, PIXEL_FEATURES), []
        for half in halves:
            logits = np.zeros((len(x), self.values.shape[2]), np.float32)
            loops.add_tree_scores(x, tuple(part[half] for part in self), logits)
            pooled.append(means(segments, softmax(logits, axis=1).reshape(*pixels.shape[:2], -1)))
        chances = np.mean(pooled, axis=0)
        return np.hstack([chances, np.log(chances + 0.01)])


def pixel_features(pyramid: Pyramid) -> Floats:
    """At every fourth pixel: place, and color and texture here, nearby, above and below."""
    from scipy.ndimage import uniform_filter

    colors = np.asarray(pyramid.colors.reduce(4), np.float32)
    height, width = colors.shape[:2]
    energies = [
        np.asarray(Image.fromarray(np.abs(gradient)).resize((width, height), Image.Resampling.BOX))
        for level in pyramid.levels
        for gradient in (level.dx, level.dy)
    ]
    here = np.dstack([colors, *energies])
    nearby = uniform_filter(here, (5, 5, 1))
    rows = np.arange(height)
    shifted = [nearby[(rows + step).clip(0, height - 1), :, :5] for step in (-6, 6)]
    leaning = nearby[..., 3::2] / (nearby[..., 4::2] + 0.1)
    place = np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))
    tint = nearby[..., 1] - nearby[..., 2]
    return np.dstack([here, nearby, *shifted, leaning, *place, tint]).astype(np.float32)


def sample_pixels(
    pyramid: Pyramid, mask: NDArray[Any], pictures: int, seed: int
) -> tuple[Floats, NDArray[Any]]:
    """The features and classes of one picture's share of the training pixels."""
    pixels = pixel_features(pyramid)
    places = np.random.default_rng(seed).random((2, -(-2 * _PIXELS // max(pictures, 20))))
    x, classes = (m[tuple((places.T * m.shape[:2]).T.astype(int))] for m in (pixels, mask))
    return x[classes >= 0], classes[classes >= 0]


def fit_boosters(
    samples: Sequence[tuple[Floats, NDArray[Any]]], halves: Sequence[int], rounds: int
) -> Boosters:
    """Classifier `h` is trained on the pictures that are not in half `h`."""
    from sklearn.ensemble import GradientBoostingClassifier

    pixels, truths = map(np.concatenate, zip(*samples, strict=True))
    classes, half_of = np.unique(truths), np.repeat(halves, [len(y) for _, y in samples])
    shape = 2, rounds, max(1, len(classes)), _INNER
    splits, thresholds = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    values = np.zeros((*shape[:3], _INNER + 1), np.float32)
    for half in range(2):
        x, y = pixels[half_of != half], truths[half_of != half]
        if len(np.unique(y)) < 2:
            continue
        fitted = GradientBoostingClassifier(
            n_estimators=rounds,
            learning_rate=_RATE,
            max_depth=_DEPTH,
            max_features="sqrt",
            min_samples_leaf=20,
            subsample=0.5,
            init="zero",
            random_state=half,
        ).fit(x, y)
        # Two classes share one tree a round, which scores the second.
        columns = np.searchsorted(classes, fitted.classes_)[-fitted.estimators_.shape[1] :]
        for (turn, k), estimator in np.ndenumerate(fitted.estimators_):
            at = half, turn, columns[k]
            splits[at], thresholds[at], values[at] = _complete(estimator.tree_)
        values[half, 0, ~np.isin(classes, y)] = -20
    return Boosters(splits, thresholds, values)


def _complete(tree: Any) -> tuple[NDArray[Any], ...]:
    """A scikit-learn tree as a heap. An early leaf is repeated on both sides down to the depth."""
    nodes = np.zeros(2 * _INNER + 1, int)
    for place in range(_INNER):
        children = tree.children_left[nodes[place]], tree.children_right[nodes[place]]
        nodes[2 * place + 1 : 2 * place + 3] = children if children[0] >= 0 else nodes[place]
    inner, leaves = nodes[:_INNER], nodes[_INNER:]
    return tree.feature[inner].clip(0), tree.threshold[inner], _RATE * tree.value[leaves, 0, 0]
