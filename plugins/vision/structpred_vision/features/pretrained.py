"""Features from a frozen Hugging Face image encoder."""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

import structpred as sp
from structpred.encoders import to_array
from structpred_vision.images import Photo, Size
from structpred_vision.regions import RegionGraph, histograms

from .featurizers import Device, RegionFeatures, SceneGraph

Resolution = Annotated[int, Field(ge=16, le=2048)]

_READ_PIXELS = 300_000
_BATCH_PIXELS = {"cpu": 300_000, "cuda": 8_000_000}  # on a CPU, what stays in cache


class PatchGraph(sp.Graph):
    """An encoder's patches, row by row, each touching those beside, above and below it.

    Attributes:
        grid: The rows and columns of patches.
        summary: The whole image's vector.
        size: The upright image's width and height.
    """

    def __init__(self, patches: Any, summary: Any, size: Size) -> None:
        rows, columns, _ = patches.shape
        edges = RegionGraph(patch_numbers(patches)).edges
        super().__init__(patches.reshape(rows * columns, -1), edges)
        self.grid: tuple[int, int] = rows, columns
        self.summary = summary
        self.size = size


class EncodedImages(sp.EncoderFeaturizer):
    """What the featurizers with an image encoder share.

    Attributes:
        resolution: The side of the square that the whole image is scaled to.
    """

    encoder: sp.Changeable[str] = "facebook/dinov2-small"
    resolution: Resolution = 224

    def read(self, item: Any) -> Image.Image:
        """The upright RGB picture, at a modest size."""
        return self._read(item)[0]

    def _read(self, item: Any) -> tuple[Image.Image, Size]:
        return Photo.of(item).read(max(_READ_PIXELS, 2 * self.resolution**2))

    def encoded(self, items: Sequence[Any], device: Device) -> Iterator[tuple[Any, Any, Size]]:
        """For each item, its [rows, columns, width] patches, its summary and its size."""
        backend = sp.get_backend(device)
        encoder = self.load_encoder(device)
        encoder = replace(
            encoder, network=getattr(encoder.network, "vision_model", encoder.network)
        )
        accepted = inspect.signature(encoder.network.forward).parameters
        if "pixel_values" not in accepted:
            raise sp.StructpredError(f"the encoder {self.encoder} does not take images")
        options = {key: True for key in ["interpolate_pos_encoding"] if key in accepted}
        settings = encoder.image_settings()
        mean, spread = (
            255 * np.array(settings.get(key, 0.5), np.float32)
            for key in ("image_mean", "image_std")
        )

        def prepare(item: Any) -> tuple[Any, Size]:
            picture, size = self._read(item)
            square = picture.resize((self.resolution,) * 2, Image.Resampling.BICUBIC)
            return ((np.asarray(square) - mean) / spread).transpose(2, 0, 1), size

        step = max(1, _BATCH_PIXELS[backend.name] // self.resolution**2)
        for start in range(0, len(items), step):
            pixels, sizes = zip(*sp.parallel_map(prepare, items[start : start + step]), strict=True)
            try:
                output = encoder(pixel_values=np.ascontiguousarray(pixels), **options)
            except (ValueError, RuntimeError) as error:
                cause = str(error).partition("\n")[0]
                raise sp.StructpredError(
                    f"the encoder {self.encoder} failed at resolution={self.resolution}: {cause}"
                ) from error
            states = to_array(output.last_hidden_state, backend.xp)
            yield from zip(*_as_grids(states), sizes, strict=True)


def _as_grids(states: Any) -> tuple[Any, Any]:
    """Patches and summaries, from a convolutional map or from tokens that end with the patches."""
    if states.ndim == 4:
        return states.transpose(0, 2, 3, 1), states.mean(axis=(2, 3))
    images, tokens, width = states.shape
    side = math.isqrt(tokens)
    summaries = states[:, 0] if tokens > side * side else states.mean(axis=1)
    return states[:, -side * side :].reshape(images, side, side, width), summaries


def patch_numbers(patches: Any) -> NDArray[Any]:
    """A [rows, columns] map of the numbers of [rows, columns, width] patches."""
    rows, columns, _ = patches.shape
    return np.arange(rows * columns).reshape(rows, columns)


def pool_patches(segments: NDArray[Any], patches: Any, numbers: NDArray[Any], xp: Any = np) -> Any:
    """Each segment's mean of the patches that it covers, as [segments, width].

    Args:
        segments: A map of a picture's segments.
        patches: [rows, columns, width], an array of the module `xp`.
        numbers: A map of the same picture, of any size, that says which patch lies where.
        xp: NumPy or CuPy.
    """
    vectors = patches.reshape(-1, patches.shape[2])
    return xp.asarray(histograms(segments, numbers, len(vectors))) @ vectors


class ImagePatches(EncodedImages):
    """An image as the grid of its encoder's patches, with no superpixels."""

    def transform(self, items: Sequence[Any], device: Device = "auto") -> list[PatchGraph]:
        return [PatchGraph(*encoded) for encoded in self.encoded(items, device)]


class PretrainedRegionFeatures(EncodedImages, RegionFeatures):
    """Superpixels with their plain features and the mean of the patches that they cover."""

    resolution: Resolution = 336

    def _graphs(
        self, photos: list[Photo], boosters: list[list[int]], device: Device
    ) -> list[SceneGraph]:
        self.load_encoder(device)  # a wrong name fails at once
        graphs, xp = super()._graphs(photos, boosters, device), sp.get_backend(device).xp
        for graph, (patches, _, _) in zip(graphs, self.encoded(photos, device), strict=True):
            pooled = pool_patches(graph.segments, patches, patch_numbers(patches), xp)
            graph.features = xp.hstack([xp.asarray(graph.features), pooled])
        return graphs
