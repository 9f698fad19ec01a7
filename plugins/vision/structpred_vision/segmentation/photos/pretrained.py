"""Photos, as a frozen Hugging Face image encoder sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from structpred.backend import Device, to_numpy
from structpred_vision.features.pretrained import (
    EncodedImages,
    Resolution,
    patch_numbers,
    pool_patches,
)
from structpred_vision.images import Photo
from structpred_vision.regions import Floats, RegionGraph

from . import grouping
from .featurizer import PhotoFeatures
from .framing import Framing


class PretrainedPhotoFeatures(EncodedImages, PhotoFeatures):
    """The plain features, with the mean of the encoder's patches under each superpixel.

    A photo is encoded once. Its crops and mirror images take their part of the same patches.
    """

    resolution: Resolution = 336

    def encode(self, photos: Sequence[Photo], device: Device) -> Sequence[Any]:
        return [to_numpy(patches) for patches, _, _ in self.encoded(photos, device)]

    def features(
        self, picture: Image.Image, regions: RegionGraph, encoded: Any, framing: Framing
    ) -> tuple[Floats, Floats]:
        plain, edges = super().features(picture, regions, encoded, framing)
        numbers = framing.of_map(patch_numbers(encoded), regions.segments.shape)
        pooled = pool_patches(regions.segments, encoded, numbers)
        cues = grouping.embedding_cues(regions, pooled)
        return np.hstack([plain, pooled]), np.column_stack([edges, *cues]).astype(np.float32)

    def describe(self) -> dict[str, Any]:
        name, revision = self.pinned_encoder()
        return super().describe() | {"encoder": {"name": name, "revision": revision}}
