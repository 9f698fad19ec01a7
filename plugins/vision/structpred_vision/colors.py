"""Colors for classes and objects."""

import colorsys
from typing import TypeAlias

Color: TypeAlias = tuple[int, int, int]


def distinct_color(number: int) -> Color:
    """A color for `number` that is far from those of nearby numbers."""
    hue, shade = number * 0.618 % 1, number % 3
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.9 - shade / 5, 0.75 + shade / 8)
    return int(255 * red), int(255 * green), int(255 * blue)
