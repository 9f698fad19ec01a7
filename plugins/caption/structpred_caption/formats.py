"""The ways to write captions."""

import base64
import io
import json
from html import escape
from typing import Any

import structpred as sp

from .caption import Caption, GroundedWord
from .regions import Region
from .words import is_clitic

_SHOWN_CANDIDATES = 10

# The page needs no script: each word is followed by its highlight, which shows on hover or focus.
_PAGE_HEADER = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Captions</title>
<style>
body { display: flex; flex-wrap: wrap; gap: 2rem; margin: 2rem; align-items: flex-start;
       font: 1.1rem/1.7 system-ui, sans-serif; color-scheme: light dark }
figure { position: relative; width: 28rem; max-width: 100%; margin: 0 }
img, svg { display: block; width: 100% }
svg { display: none; position: absolute; left: 0; top: 0; pointer-events: none }
.shade { fill: #000; fill-opacity: .6; fill-rule: evenodd }
.edge { fill: none; stroke: #ffd43b; stroke-width: 3; vector-effect: non-scaling-stroke }
.word { cursor: default; border-bottom: 2px solid rgb(230 150 0 / var(--probability)) }
.word:hover, .word:focus { background: #ffd43b; color: #000; outline: none }
.word:hover + svg, figure:not(:has(.word:hover)) .word:focus + svg { display: block }
small { display: block; opacity: .7; overflow-wrap: anywhere }
</style>
"""


def as_text(caption: Caption) -> str:
    """Like grep, it names the file only where there may be several."""
    picture = caption.picture
    return f"{picture.name}\t{caption.text}" if picture.one_of_many else caption.text


def as_coco(caption: Caption) -> str:
    return json.dumps({"image_id": caption.picture.id, "caption": caption.text})


def as_json(caption: Caption) -> str:
    others = caption.candidates[1 : 1 + _SHOWN_CANDIDATES]
    record = {
        "image": caption.picture.name,
        "image_id": caption.picture.id,
        "width": caption.size[0],
        "height": caption.size[1],
        "caption": caption.text,
        "score": round(caption.candidates[0].score, 4),
        "words": list(map(_word_record, caption.words)),
        "detected": list(map(_word_record, caption.detections)),
        "candidates": [{"caption": text, "score": round(score, 4)} for text, score in others],
    }
    return json.dumps(record, ensure_ascii=False)


def _word_record(word: GroundedWord) -> dict[str, Any]:
    region = {key: value for key, value in word.region._asdict().items() if value is not None}
    return {"word": word.word, "probability": round(word.probability, 4), **region}


def as_html(caption: Caption) -> str:
    jpeg = io.BytesIO()
    # Pillow would copy the file's own comment into a page that may be shared.
    caption.read(caption.picture.source).save(jpeg, "JPEG", quality=85, comment=b"")
    words = "".join(
        f'{"" if is_clitic(word) else " "}<span class="word" tabindex="0" title="{chance:.2f}" '
        f'style="--probability: {chance:.2f}">{escape(word)}</span>'
        + _highlight(region, caption.size)
        for word, chance, region in caption.words
    )
    return (
        f'<figure><img alt="{escape(caption.text)}" '
        f'src="data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}">\n'
        f"<figcaption>{words}<small>{escape(caption.picture.name)}</small></figcaption></figure>"
    )


def _highlight(region: Region, size: tuple[int, int]) -> str:
    left, top, right, bottom = region.box
    polygons = region.outline or [[(left, top), (right, top), (right, bottom), (left, bottom)]]
    path = "".join(f"M{' '.join(f'{x},{y}' for x, y in polygon)}Z" for polygon in polygons)
    width, height = size
    return (
        f'<svg viewBox="0 0 {width} {height}">'
        f'<path class="shade" d="M0,0H{width}V{height}H0Z{path}"/>'
        f'<path class="edge" d="{path}"/></svg>'
    )


FORMATS = {
    "text": sp.Format(as_text),
    # The COCO tools refuse a list with a gap in it, and each entry names its image anyway.
    "coco": sp.Format(as_coco, missing=None, header="[\n", separator=",", footer="]\n"),
    "json": sp.Format(as_json, missing="null"),
    "html": sp.Format(
        as_html,
        missing="<figure>This image could not be read.</figure>",
        header=_PAGE_HEADER,
        footer="</html>\n",
    ),
}
