"""Minimum error rate training: feature weights that put each image's best caption first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_RESAMPLES, _SWEEPS = 16, 3
_STEPS = np.concatenate([[0], *(sign * 0.025 * 1.6 ** np.arange(11) for sign in (1, -1))])
"""Tried along each feature, in its standard deviations. The zero comes first to win ties."""


def tune(
    features: NDArray[Any],
    images: NDArray[Any],
    quality: NDArray[Any],
    start: NDArray[Any],
    seed: int,
) -> NDArray[np.float32]:
    """Maximizes the summed quality of the top candidates, by line searches from `start`.

    Candidates are rows, in order of their images. The objective is jagged, and one search fits
    its noise, so the result is the mean of searches on bootstrap samples of the images.
    """
    counts = np.bincount(images)
    filled = np.arange(counts.max()) < counts[:, None]
    # Short lists repeat their first candidate.
    rows = (np.cumsum(counts) - counts)[:, None] + np.arange(counts.max()) * filled
    table = features[rows] - features[rows].mean(axis=1, keepdims=True)
    spreads = table.std(axis=(0, 1))
    varying = spreads > 1e-6
    if not varying.any():
        return start.astype(np.float32)
    table = np.moveaxis(table[..., varying] / spreads[varying], 2, 0).astype(np.float32, order="C")
    random, found = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        drawn, draws = np.unique(random.integers(len(rows), size=len(rows)), return_counts=True)
        gains = quality[rows[drawn]] * draws[:, None]
        found.append(_climb(table[:, drawn], gains, (start * spreads)[varying], random))
    weights = np.zeros(len(start), np.float32)
    weights[varying] = np.mean(found, axis=0) / spreads[varying]
    return weights


def _climb(
    table: NDArray[Any], gains: NDArray[Any], weights: NDArray[Any], random: np.random.Generator
) -> NDArray[Any]:
    steps, images = _STEPS.astype(np.float32), np.arange(len(gains))
    for _ in range(_SWEEPS):
        for feature in random.permutation(len(weights)):
            weights = _normalized(weights)
            scores = np.tensordot(weights, table, 1) + steps[:, None, None] * table[feature]
            weights[feature] += steps[gains[images, scores.argmax(axis=2)].sum(axis=1).argmax()]
    return _normalized(weights)


def _normalized(weights: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(weights / max(float(np.linalg.norm(weights)), 1e-9), np.float32)
