"""Images as people keep them, turned into small upright RGB pictures."""

import io
import math
import os
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from structpred import StructpredError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
MAX_PIXELS = 170_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_OPENING = threading.Lock()

Size: TypeAlias = tuple[int, int]  # width, height
Source: TypeAlias = Path | bytes | Image.Image | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Photo:
    """An image to parse, with a segment map of your own (a file or an array) if you have one."""

    source: Source
    segments: Path | NDArray[Any] | None = None

    @classmethod
    def of(cls, item: Any) -> "Photo":
        return item if isinstance(item, Photo) else cls(item)

    def __post_init__(self) -> None:
        for field in ("source", "segments"):
            if isinstance(value := getattr(self, field), str | os.PathLike):
                object.__setattr__(self, field, Path(value))

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "image"

    def read(self, pixels: int) -> tuple[Image.Image, Size]:
        """The upright RGB picture, reduced to at most so many pixels, and its full size."""
        if not isinstance(self.source, Path | bytes):
            return _prepare(_as_image(self.source), pixels)
        with opened(self.source) as image:
            return _prepare(image, pixels, draft=True)


@contextmanager
def opened(file: Path | bytes) -> Iterator[Image.Image]:
    """Opens an image file. Whatever goes wrong in decoding it becomes a one-line error."""
    path = file if isinstance(file, Path) else "the input"
    too_large = f"{path}: an image can have {MAX_PIXELS // 10**6} megapixels at most"
    try:
        # Pillow warns from 89 megapixels, which phones exceed. Warning filters are not per thread.
        with _OPENING, warnings.catch_warnings(action="ignore"):
            image = Image.open(
                file if isinstance(file, Path) else io.BytesIO(file), formats=_FORMATS
            )
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise StructpredError(too_large)
            yield image
    except StructpredError:
        raise
    except Image.DecompressionBombError as error:
        raise StructpredError(too_large) from error
    except UnidentifiedImageError as error:
        raise StructpredError(f"{path}: not a readable {', '.join(_FORMATS)} image") from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise StructpredError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def upright_size(image: Image.Image) -> Size:
    # Pillow turns a TIFF by itself.
    turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
    return (image.height, image.width) if turned else image.size


def fit_within(size: Size, pixels: int) -> Size:
    scale = min(1.0, math.sqrt(pixels / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _orientation(image: Image.Image) -> Any:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _prepare(image: Image.Image, pixels: int, draft: bool = False) -> tuple[Image.Image, Size]:
    size = upright_size(image)
    if draft:  # a JPEG decodes much faster at a fraction of its size
        image.draft(None, fit_within(image.size, 4 * pixels))
    image.load()
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    reduced = fit_within(size, pixels)
    return _to_rgb(image).resize(reduced, Image.Resampling.BICUBIC, reducing_gap=3), size


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:  # the color under a clear pixel is arbitrary
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """White is 65,535 in 16 bits, and in wider types the least of 1, 255 and 65,535 that fits."""
    if values.dtype == np.uint8:
        return values
    sixteen_bits = values.dtype.kind == "u" and values.itemsize == 2
    values = np.nan_to_num(values.astype(np.float32))
    peak = 65535 if sixteen_bits else float(values.max())
    white = 1 if peak < 2 else 255 if peak < 512 else max(65535, peak)
    scaled: NDArray[np.uint8] = np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)
    return scaled


def _as_image(source: Any) -> Image.Image:
    if isinstance(source, Image.Image):
        if not source.width * source.height:
            raise StructpredError("the image is empty")
        return source
    array = np.asarray(source)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not shaped or array.dtype.kind not in "biuf" or not array.size:
        raise StructpredError(
            "an image is a path, a PIL image or an array of [height, width] or "
            f"[height, width, channels], not {type(source).__name__} of shape {array.shape}"
        )
    if array.dtype.kind in "if" and not (np.isfinite(array).all() and array.min() > -0.1):
        raise StructpredError("an image's values must be finite and not negative")
    return Image.fromarray(_to_bytes(array))
