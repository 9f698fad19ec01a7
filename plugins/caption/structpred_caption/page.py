"""The caption page: each picture, with a caption whose words light up their regions."""

import base64
import io
from html import escape
from pathlib import PurePath

import structpred as sp

from .caption import Caption, GroundedWord
from .regions import Region
from .words import is_clitic

# The page needs no script: each word is followed by its highlight, which shows on hover or focus.
# The scroll padding keeps room for a picture above the word that Tab brings into view.
HEADER = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Captions</title>
<style>
:root { color-scheme: light dark; font: 1.1rem/1.7 system-ui, sans-serif;
        scroll-padding-top: calc(55vh + 5.5rem) }
body { margin: 1rem clamp(1rem, 4vw, 2rem); overflow-wrap: anywhere }
h1 { font-size: 1.3rem; margin: 0 }
header p { max-width: 46rem; margin: 0 0 1.5rem; font-size: .9rem; line-height: 1.5 }
main { display: flex; flex-wrap: wrap; gap: 2rem; align-items: flex-start }
figure { position: relative; width: 26rem; max-width: 100%; margin: 0 }
img, svg { display: block; width: 100%; max-height: 55vh; object-fit: contain }
svg { display: none; position: absolute; left: 0; top: 0; pointer-events: none }
.shade { fill: #000; fill-opacity: .6; fill-rule: evenodd }
.edge { fill: none; stroke: #ffd43b; stroke-width: 3; vector-effect: non-scaling-stroke }
.word { cursor: default; border-bottom: 3px solid rgb(230 150 0 / var(--probability)) }
.word:hover, .word:focus { background: #ffd43b; color: #000; outline: none }
.word:hover + svg, figure:not(:has(.word:hover)) .word:focus + svg { display: block }
.unreadable { box-sizing: border-box; padding: 1rem; border: 1px dashed }
small { display: block; opacity: .7 }
</style>
<header>
<h1>Captions</h1>
<p>A model wrote these captions, and they can be wrong. Point at a word, or reach it with Tab, to
light up the part of the picture that it comes from. The stronger a word's underline, the surer the
model is that it sees the word; a faint one is a guess from the words around it.</p>
</header>
<main>
"""
FOOTER = "</main>\n</html>\n"


def figure(caption: Caption) -> str:
    """The part of the page for one `caption`."""
    jpeg = io.BytesIO()
    # Pillow would copy the file's own comment into a page that may be shared.
    caption.read(caption.picture.source).save(jpeg, "JPEG", quality=85, comment=b"")
    words = "".join(_word(word, caption.size) for word in caption.words)
    return (
        f'<figure><img alt="{escape(caption.text)}" '
        f'src="data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}">\n'
        f"<figcaption>{words}<small>{_file_name(caption.picture.name)}</small>"
        "</figcaption></figure>"
    )


def unreadable(item: sp.Item) -> str:
    """What stands in the place of an `item` that has no caption."""
    return f'<figure class="unreadable">{_file_name(item.name)} could not be read.</figure>'


def _file_name(path: str) -> str:
    """A page gets passed on, and the folders in a path are private."""
    return escape(PurePath(path.replace("\\", "/")).name)


def _word(grounded: GroundedWord, size: tuple[int, int]) -> str:
    word, probability, region = grounded
    return (
        f'{"" if is_clitic(word) else " "}<span class="word" tabindex="0" '
        f'title="probability {probability:.2f}" style="--probability: {probability:.2f}">'
        f"{escape(word)}</span>{_highlight(region, size)}"
    )


def _highlight(region: Region, size: tuple[int, int]) -> str:
    left, top, right, bottom = region.box
    polygons = region.outline or [[(left, top), (right, top), (right, bottom), (left, bottom)]]
    path = "".join(f"M{' '.join(f'{x},{y}' for x, y in polygon)}Z" for polygon in polygons)
    width, height = size
    return (
        f'<svg viewBox="0 0 {width} {height}" aria-hidden="true">'
        f'<path class="shade" d="M0,0H{width}V{height}H0Z{path}"/>'
        f'<path class="edge" d="{path}"/></svg>'
    )
