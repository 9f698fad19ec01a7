"""TIFFs of over 8 bits, of which Pillow reads some wrongly and others not at all."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred import StructpredError

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GRAY_OR_RGB = (0, 1, 2)  # photometric interpretations; at 0, the highest value is black


class DeepTiff(NamedTuple):
    """A TIFF's samples as stored.

    Attributes:
        values: [height, width] or [height, width, channels], upright.
        inverted: Whether 0 is white.
        bits: How many of them the samples use, where the file says that it is fewer than 16.
    """

    values: NDArray[Any]
    inverted: bool
    bits: int | None


def read_deep_tiff(file: Path | bytes, name: str, most_pixels: int) -> DeepTiff | None:
    """The samples of a TIFF of over 8 bits, or None for a file that is left to Pillow.

    A TIFF of several planes is refused, whatever its depth. Thumbnails do not count.

    Args:
        file: Any image file, or its contents.
        name: What errors call it.
        most_pixels: A larger image is left to Pillow, which refuses it.
    """
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
        if stream.read(4) not in _SIGNATURES:
            return None
        import tifffile

        stream.seek(0)
        with tifffile.TiffFile(stream) as tiff:
            page = tiff.pages.first
            planes = sum(not getattr(each, "is_reduced", False) for each in tiff.pages)
            planes = max(planes, page.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
            if planes > 1 or page.samplesperpixel > 4:
                count = f"{planes:,} pages" if planes > 1 else f"{page.samplesperpixel} channels"
                raise StructpredError(
                    f"{name} is a stack of {count}, and this model takes single pictures: save "
                    "each as a file, or use the `segmentation` modality, which reads volumes"
                )
            if (
                page.bitspersample <= 8
                or page.photometric not in _GRAY_OR_RGB
                or page.compression not in tifffile.TIFF.DECOMPRESSORS
                or page.imagewidth * page.imagelength > most_pixels
            ):
                return None
            values = page.asarray()
            values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values
            values = _upright(values, page.tags.valueof("Orientation", 1))
            white = int(np.max(page.tags.valueof("MaxSampleValue", 2**page.bitspersample - 1)))
            # Some programs write the image's own maximum into that tag.
            is_depth = values.dtype.kind == "u" and white in (1023, 4095, 16_383)
            return DeepTiff(values, page.photometric == 0, white.bit_length() if is_depth else None)


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    values = values[:, ::-1] if orientation in (2, 3, 6, 7) else values
    return values[::-1] if orientation in (3, 4, 7, 8) else values
