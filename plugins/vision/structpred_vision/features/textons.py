"""Texture filters learned from the training pictures (Coates, Lee and Ng, 2011)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from structpred_vision.regions import Floats, loops, means

SCALES = ((1, 2), (2, 2), (4, 1))  # how much the picture is reduced, and the patches' stride
PATCH_VALUES = 3 * loops.PATCH**2
_PATCHES = 40_000
_ROUNDS = 15
_THRESHOLD = 0.5


def learn_filters(pictures: Sequence[Image.Image], count: int) -> Floats:
    """[scales, patch values + 1, count]: spherical k-means of whitened patches, and a bias."""
    random = np.random.default_rng(0)
    filters = []
    for reduction, _ in SCALES:
        samples = []
        for picture in pictures:
            patches = _patches(picture.reduce(reduction), stride=3).reshape(-1, PATCH_VALUES)
            samples.append(random.choice(patches, _PATCHES // len(pictures)))
        x = np.concatenate(samples)
        mean = x.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(x.T))
        whitening = (axes / np.sqrt(variances + 0.1) @ axes.T).astype(np.float32)
        weights = whitening @ _spherical_k_means((x - mean) @ whitening, count, random)
        filters.append(np.vstack([weights, -mean @ weights - _THRESHOLD]))
    return np.array(filters, np.float32)


def texton_responses(picture: Image.Image, segments: NDArray[Any], filters: Floats) -> list[Floats]:
    """For each scale, each segment's mean rectified response to each filter."""
    pooled = []
    for (reduction, stride), weights in zip(SCALES, filters, strict=True):
        patches = _patches(picture.reduce(reduction), stride)
        responses = patches.reshape(-1, PATCH_VALUES) @ weights[:-1]
        np.maximum(responses, -weights[-1], out=responses)  # the bias is added after pooling
        mean = means(segments, responses.reshape(*patches.shape[:2], -1)) + weights[-1]
        pooled.append(np.maximum(mean, 0))
    return pooled


def _patches(picture: Image.Image, stride: int) -> Floats:
    margin = (loops.PATCH // 2,) * 2
    padded = np.pad(np.asarray(picture), (margin, margin, (0, 0)), "edge").astype(np.float32)
    rows, columns = -(-picture.height // stride), -(-picture.width // stride)
    patches = np.empty((rows, columns, PATCH_VALUES), np.float32)
    loops.normalized_patches(padded.reshape(len(padded), -1), stride, patches)
    return patches


def _spherical_k_means(x: Floats, count: int, random: np.random.Generator) -> NDArray[Any]:
    centers = random.standard_normal((x.shape[1], count), np.float32)
    for _ in range(_ROUNDS):
        scores = x @ (centers / np.linalg.norm(centers, axis=0))
        winners = np.where(scores == scores.max(axis=1, keepdims=True), scores, 0)
        centers = centers / np.linalg.norm(centers, axis=0) + x.T @ winners
    unit: NDArray[Any] = centers / np.linalg.norm(centers, axis=0)
    return unit
