"""A scene's classes drawn over its picture."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from structpred_vision.images import MAX_PIXELS
from structpred_vision.scene import Scene

_OPACITY = 0.5
_NARROWEST = 160  # so that a tiny picture's legend can be read


def overlay(scene: Scene) -> Image.Image:
    """The full-size picture tinted by class, with outlines, above a legend."""
    picture, (width, height) = scene.photo.read(MAX_PIXELS)
    ids, numbers = np.unique(scene.labels[: scene.tree.n_leaves], return_inverse=True)
    colors = np.array([scene.legend.color(label) for label in ids.tolist()], np.uint8)
    classes = scene.paint(numbers.astype(np.uint8 if len(ids) <= 256 else np.uint16))
    tinted = Image.blend(picture, Image.fromarray(colors.take(classes, axis=0)), _OPACITY)
    reach, outline = 1 + max(width, height) // 1200, np.zeros(classes.shape, bool)
    outline[reach:] = classes[reach:] != classes[:-reach]
    outline[:, reach:] |= classes[:, reach:] != classes[:, :-reach]
    tinted.paste("white", mask=Image.fromarray(outline))

    legend = _legend(scene, max(width, _NARROWEST))
    sheet = Image.new("RGB", (legend.width, height + legend.height), "white")
    sheet.paste(tinted)
    sheet.paste(legend, (0, height))
    return sheet


def _legend(scene: Scene, width: int) -> Image.Image:
    em = min(max(12, width // 42), max(12, scene.size[1] // 10))
    font = ImageFont.load_default(em)
    entries: list[tuple[str, tuple[int, int, int] | None]] = [
        (f"{scene.legend.name(label)} {max(share, 0.01):.0%}", scene.legend.color(label))
        for label, share in scene.shares().items()
    ]
    if scene.scene_type:
        entries.insert(0, (f"{scene.scene_type}:", None))
    places, x, y = [], em // 2, em // 2
    for text, color in entries:
        length = round(font.getlength(text) + (1.3 * em if color else 0))
        if x + length > width and x > em:
            x, y = em // 2, y + 3 * em // 2
        places.append((x, y))
        x += length + em
    legend = Image.new("RGB", (width, y + 3 * em // 2), "white")
    draw = ImageDraw.Draw(legend)
    for (text, color), (x, y) in zip(entries, places, strict=True):
        if color:
            draw.rectangle((x, y, x + em, y + em), color)
        draw.text((x + (1.3 * em if color else 0), y + em / 2), text, "black", font, anchor="lm")
    return legend
