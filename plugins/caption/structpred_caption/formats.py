"""The ways to write captions."""

import json
from typing import Any

import structpred as sp

from . import page
from .caption import Caption, GroundedWord

_SHOWN_CANDIDATES = 10


def as_text(caption: Caption) -> str:
    """Like grep, it names the file only where there may be several."""
    picture = caption.picture
    return f"{picture.name}\t{caption.text}" if picture.one_of_many else caption.text


def as_coco(caption: Caption) -> str:
    """One entry of COCO's results format."""
    return json.dumps({"image_id": caption.picture.id, "caption": caption.text})


def as_json(caption: Caption) -> str:
    """One line, with the words' regions and the next best candidates."""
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


FORMATS = {
    "text": sp.Format(as_text),
    # The COCO tools refuse a list with a gap in it, and each entry names its image anyway.
    "coco": sp.Format(as_coco, missing=None, header="[\n", separator=",", footer="]\n"),
    "json": sp.Format(as_json, missing="null"),
    "html": sp.Format(page.figure, missing=page.unreadable, header=page.HEADER, footer=page.FOOTER),
}
