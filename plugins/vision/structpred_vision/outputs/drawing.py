"""Regions drawn over their picture, and the text beside them."""

import io
import lzma
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from structpred_vision.colors import Color, distinct_color

Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

_OPACITY = 0.5
_NARROWEST = 160  # so that a tiny picture's legend can be read
_UNIFONT_PIXELS = 16  # its glyphs are drawn on a grid of this height


def png(image: Image.Image) -> bytes:
    """`image` as a PNG file, with a photo compressed for speed."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1 if image.mode == "RGB" else 6)
    return buffer.getvalue()


def tint(
    picture: Image.Image,
    regions: NDArray[Any],
    colors: Sequence[Color] | NDArray[np.uint8],
    untinted: NDArray[np.bool_] | None = None,
) -> Image.Image:
    """Lays each region's color over a picture, and outlines the regions in white.

    Args:
        picture: In RGB.
        regions: [height, width]: each pixel's row of `colors`.
        colors: [regions, 3].
        untinted: [height, width]: the pixels to leave as they are.
    """
    fill = Image.fromarray(np.asarray(colors, np.uint8).take(regions, axis=0))
    tinted = Image.blend(picture, fill, _OPACITY)
    if untinted is not None:
        tinted.paste(picture, mask=Image.fromarray(untinted))
    reach, outline = 1 + max(picture.size) // 1200, np.zeros(regions.shape, bool)
    outline[reach:] = regions[reach:] != regions[:-reach]
    outline[:, reach:] |= regions[:, reach:] != regions[:, :-reach]
    tinted.paste("white", mask=Image.fromarray(outline))
    return tinted


def draw_objects(picture: Image.Image, ids: NDArray[Any]) -> Image.Image:
    """Tints and outlines objects that have no classes.

    Args:
        picture: In RGB.
        ids: [height, width]: each pixel's object, counted from 1. At 0 the picture stays as it is.
    """
    colors = [distinct_color(number) for number in range(int(ids.max()) + 1)]
    return tint(picture, ids, colors, ids == 0)


def above_legend(picture: Image.Image, entries: Sequence[tuple[str, Color | None]]) -> Image.Image:
    """`picture` with a legend under it, whose `entries` are texts with a color or none."""
    width = max(picture.width, _NARROWEST)
    em = min(max(12, width // 42), max(12, picture.height // 10))
    font = font_for([text for text, _ in entries], em)
    em = round(getattr(font, "size", em))
    placed, x, y = [], em // 2, picture.height + em // 2
    for text, color in entries:
        swatch = 1.3 * em if color else 0
        text = fitted(text, font, width - em - swatch)
        length = round(font.getlength(text) + swatch)
        if x + length > width and x > em:
            x, y = em // 2, y + 3 * em // 2
        placed.append((text, color, x, y, swatch))
        x += length + em
    sheet = Image.new("RGB", (width, y + 3 * em // 2), "white")
    sheet.paste(picture)
    draw = ImageDraw.Draw(sheet)
    for text, color, x, y, swatch in placed:
        if color:
            draw.rectangle((x, y, x + em, y + em), color)
        draw.text((x + swatch, y + em / 2), text, "black", font, anchor="lm")
    return sheet


def font_for(texts: Sequence[str], pixels: int) -> Font:
    """A font about so many `pixels` high that has the characters of all `texts`.

    Pillow's own font has little but ASCII. GNU Unifont has the letters of all living scripts.
    """
    if all(text.isascii() for text in texts):
        return ImageFont.load_default(pixels)
    size = _UNIFONT_PIXELS * max(1, round(pixels / _UNIFONT_PIXELS))
    return ImageFont.truetype(io.BytesIO(_unifont()), size)


def fitted(text: str, font: Font, width: float) -> str:
    """`text` on one line, cut short with dots if it is over `width` pixels long in `font`."""
    text = " ".join(unicodedata.normalize("NFC", text[:200]).split())
    while font.getlength(text) > width and len(text) > 4:
        text = text[:-4] + "..."
    return text


@cache
def _unifont() -> bytes:
    return lzma.decompress(files(__package__).joinpath("unifont.otf.xz").read_bytes())
