"""Stage 1: which words an image shows, and where, learned from captions alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array
from structpred.layers import Backward, Dense, Layer, Pass

_LEAST_POSITIVES = 20
"""Words in fewer dev images than this share one threshold: their own would be noise."""
_LEAST_DETECTIONS = 3
_SUPPORT_MARGIN = 1.5
"""How far below the best region's log-odds another may be, and still show the word."""


class Detections(NamedTuple):
    """What the detector finds in some images."""

    hazards: Array
    """[images, words]: -log P(absent). It adds up over regions, so nothing underflows."""
    regions: Array
    """[images, regions, words]: whether the region speaks for the word nearly as much as any."""


class NoisyOr(Layer):
    """P(word) = 1 - prod over regions of (1 - sigmoid(region . v + b))."""

    def __init__(self, width: int, prior: Array) -> None:
        self.dense = Dense("detector", width, len(prior), scale=0)
        self._prior_hazards = -np.log1p(-prior)

    def logits(self, run: Pass, regions: Array) -> tuple[Array, Backward]:
        """[images, regions, words] log-odds, from [images, regions, width] `regions`."""
        images, count, width = regions.shape
        logits, backward = self.dense(run, regions.reshape(-1, width))
        # With this offset, zero weights give each word its prior whatever the number of regions.
        logits += run.xp.asarray(np.log(self._prior_hazards / count), np.float32)
        return logits.reshape(images, count, -1), backward

    def forward(self, run: Pass, regions: Array) -> tuple[Detections, Backward]:
        xp = run.xp
        logits, back_logits = self.logits(run, regions)
        odds = xp.exp(logits.clip(-30, 30))
        hazards = xp.log1p(odds).sum(axis=1)

        def backward(d_hazards: Array) -> None:
            d_logits = odds / (1 + odds) * d_hazards[:, None]
            back_logits(d_logits.reshape(-1, d_logits.shape[2]), propagate=False)

        if run.gradients is not None:
            return Detections(hazards, None), backward
        near_best = logits >= logits.max(axis=1, keepdims=True) - _SUPPORT_MARGIN
        return Detections(hazards, near_best), backward

    def loss(self, run: Pass, regions: Array, present: Array) -> float:
        """The summed negative log-likelihood of which words the captions hold."""
        xp = run.xp
        (hazards, _), backward = self(run, regions)
        chances = -xp.expm1(-hazards)
        if run.gradients is not None:
            backward(xp.where(present, 1 - 1 / chances, np.float32(1)))
        return float(xp.where(present, -xp.log(chances), hazards).sum(dtype=np.float64))


def probabilities(hazards: NDArray[Any]) -> NDArray[Any]:
    """The probabilities that words are present, from their `hazards`, -log P(absent)."""
    chances: NDArray[Any] = -np.expm1(-hazards)
    return chances


def calibrate(hazards: NDArray[Any], present: NDArray[np.bool_], precision: float) -> NDArray[Any]:
    """Each word's lowest hazard at which its detections on these images reach the precision."""
    common = present.sum(axis=0) >= _LEAST_POSITIVES
    thresholds = np.empty(hazards.shape[1], np.float32)
    thresholds[common] = _lowest_thresholds(hazards[:, common], present[:, common], precision)
    if not common.all():
        hazards, present = (values[:, ~common].reshape(-1, 1) for values in (hazards, present))
        thresholds[~common] = _lowest_thresholds(hazards, present, precision)
    return thresholds


def _lowest_thresholds(
    hazards: NDArray[Any], present: NDArray[Any], precision: float
) -> NDArray[Any]:
    order = np.argsort(-hazards, axis=0, kind="stable")
    hits = np.take_along_axis(present, order, axis=0)
    # A threshold below the last hit would only add false detections.
    precise = hits & (hits.cumsum(axis=0) >= precision * np.arange(1, len(hits) + 1)[:, None])
    never = np.finfo(np.float32).max
    ranked = np.take_along_axis(hazards, order, axis=0)
    lowest: NDArray[Any] = ranked.min(axis=0, where=precise, initial=never)
    return lowest


def detected(hazards: NDArray[Any], thresholds: NDArray[Any]) -> NDArray[np.bool_]:
    """The words above their thresholds, and always the three likeliest."""
    chosen = hazards >= thresholds
    np.put_along_axis(chosen, np.argsort(-hazards, axis=1)[:, :_LEAST_DETECTIONS], True, axis=1)
    return chosen
