"""Images as people keep them, turned into small upright RGB pictures."""

import io
import math
import os
import struct
import threading
import warnings
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from structpred import StructpredError
from structpred.files import fingerprint

from .tiffs import DeepTiff, read_deep_tiff

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
MAX_PIXELS = 170_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_OPENING = threading.Lock()
_DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, struct.error),
    *(zlib.error, LookupError, RuntimeError, TypeError, ZeroDivisionError),  # from tifffile
)

Size: TypeAlias = tuple[int, int]  # width, height
Source: TypeAlias = Path | bytes | Image.Image | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Photo:
    """An image to parse.

    Attributes:
        source: A path, a file's bytes, a PIL image, or an array of [height, width] or
            [height, width, channels].
        segments: A [height, width] map of your own superpixels, or its file.
    """

    source: Source
    segments: Path | NDArray[Any] | None = None

    @classmethod
    def of(cls, item: Any) -> "Photo":
        """`item` if it is a photo, or else the photo that has it as its source."""
        return item if isinstance(item, Photo) else cls(item)

    def __post_init__(self) -> None:
        for field in ("source", "segments"):
            if isinstance(value := getattr(self, field), str | os.PathLike):
                object.__setattr__(self, field, Path(value))

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "image"

    @cached_property
    def fingerprint(self) -> Hashable:
        """What copies of an image share, so that they stay on one side of a split."""
        return fingerprint(self.source)

    def read(self, pixels: int) -> tuple[Image.Image, Size]:
        """The upright RGB picture, reduced to at most so many `pixels`, and its full size."""
        if not isinstance(self.source, Path | bytes):
            return _prepare(_as_image(self.source), pixels)
        if deep := deep_tiff(self.source):
            with _naming(self.source):
                levels = to_bytes(deep.values, deep.bits)
            return _prepare(Image.fromarray(255 - levels if deep.inverted else levels), pixels)
        with opened(self.source) as image:
            # Of 16-bit color, Pillow keeps the high byte.
            is_cut = ";16" in str([tile[3] for tile in image.tile]) and image.mode[:3] == "RGB"
            picture, size = _prepare(image, pixels, draft=True)
            if is_cut and np.asarray(image)[..., :3].max() < 64:
                raise _BadPixels(
                    "its 16-bit colors use 14 bits at most, which only a TIFF can be read with: "
                    "save it as one without LZW, or install structpred[volumes] for LZW"
                )
            return picture, size


class _BadPixels(StructpredError):
    """A fault of the values, which `_naming` puts the file's name to."""


@contextmanager
def opened(file: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """Opens an image `file`, or its bytes. Whatever goes wrong becomes a one-line error."""
    with _naming(file):
        # Pillow warns from 89 megapixels, which phones exceed. Warning filters are not per thread.
        with _OPENING, warnings.catch_warnings(action="ignore"):
            image = Image.open(
                file if isinstance(file, Path) else io.BytesIO(file), formats=_FORMATS
            )
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # A phone's JPEG has previews or depth maps as further frames, and a TIFF thumbnails.
            if image.format not in ("MPO", "TIFF") and getattr(image, "is_animated", False):
                raise _BadPixels("it is an animation, and not one picture: save each frame alone")
            yield image


def deep_tiff(file: Path | bytes) -> DeepTiff | None:
    """The samples of `file` if it is a TIFF of over 8 bits. A stack of pages is refused."""
    with _naming(file):
        return read_deep_tiff(file, _name(file), MAX_PIXELS)


def size_of(file: Path) -> Size:
    """The upright width and height of an image `file`."""
    if deep := deep_tiff(file):
        return deep.values.shape[1], deep.values.shape[0]
    with opened(file) as image:
        return upright_size(image)


def upright_size(image: Image.Image) -> Size:
    """The width and height of `image` once its EXIF rotation is applied."""
    turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)  # Pillow turns a TIFF
    return (image.height, image.width) if turned else image.size


def fit_within(size: Size, pixels: int) -> Size:
    """`size`, reduced in proportion to at most about so many `pixels`."""
    scale = min(1.0, math.sqrt(pixels / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def to_bytes(values: NDArray[Any], bits: int | None = None) -> NDArray[np.uint8]:
    """The 8-bit copy of an image's `values`, which are [height, width] or have channels too.

    Cameras put 10, 12 or 14 bits into 16, and seldom say so. Unless `bits` is given, it is the
    least of 8, 10, 12, 14 and 16 that holds the brightest value. Values below 2 go up to 1.
    """
    if values.dtype == np.uint8:
        return values
    if values.ndim == 3 and values.shape[2] in (2, 4):  # opacity has a scale of its own
        return np.dstack([to_bytes(values[..., :-1], bits), to_bytes(values[..., -1])])
    is_float = values.dtype.kind == "f"
    if is_float:
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)  # these mark missing data
    low, peak = float(values.min()), float(values.max())
    if low < -0.1 * max(peak, 1) or peak >= 2**17:
        raise _BadPixels(
            f"an image's values go from 0 to 1, 255 or 65,535, not from {low:g} to {peak:g}: "
            "rescale them"
        )
    if bits and peak < 2**bits:
        scaled = values // 2 ** (bits - 8)
    elif peak < 2:
        scaled = np.rint(values * np.float32(255))
    elif peak < 256 * (1.1 if is_float else 1):  # resampling overshoots
        scaled = np.rint(values)
    else:
        step = next((s for s in (4, 16, 64) if peak < 256 * s * (1.1 if is_float else 1)), 256)
        # A dark 8-bit image that was widened shows by how much.
        widened = (s for s in (257, 256, 64, 16) if s > step and not (values % s).any())
        scaled = values // next(widened, step)
    levels: NDArray[np.uint8] = scaled.clip(0, 255).astype(np.uint8)
    return levels


def _name(file: Path | bytes) -> str:
    return str(file) if isinstance(file, Path) else "the input"


@contextmanager
def _naming(file: Path | bytes) -> Iterator[None]:
    name = _name(file)
    try:
        yield
    except _BadPixels as error:
        raise StructpredError(f"{name}: {error}") from None
    except StructpredError:
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise StructpredError(f"{name}: an image can have {limit} megapixels at most") from error
    except UnidentifiedImageError as error:
        raise StructpredError(f"{name}: not a readable {', '.join(_FORMATS)} image") from error
    except _DECODING_ERRORS as error:
        raise StructpredError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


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
        image = Image.fromarray(to_bytes(np.asarray(image)))
    if image.has_transparency_data:  # the color under a clear pixel is arbitrary
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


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
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise StructpredError("an image's values must be finite")
    return Image.fromarray(to_bytes(array))
