"""Reads COCO JSON, Karpathy's dataset.json, Flickr8k's token file and tables like it."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import structpred as sp

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif")
CAPTION_SUFFIXES = (".json", ".txt", ".token", ".csv", ".tsv")

Split: TypeAlias = Literal["train", "dev", "test"]

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "restval"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    "test": "test",
}
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_IMAGE_CELL = re.compile(rf"(.+(?:{_SUFFIX}))(?:#\d+)?", re.IGNORECASE)
_IMAGE_THEN_TEXT = re.compile(rf"(.+?(?:{_SUFFIX}))(?:#\d+)?\"?(\s*[\t,;|]|\s)(.*)", re.IGNORECASE)
_CAPTION_HEADINGS = {"caption", "captions", "comment", "description", "sentence", "text", "raw"}
_FLICKR8K_STRAY = "2258277193_586949ec62.jpg.1#"
"""The published token file has captions for this image, which the data set lacks."""


@dataclass
class Entry:
    """An image that a file lists, with its captions."""

    id: int | str
    file_name: str
    captions: list[str] = field(default_factory=list)
    split: Split | None = None


def read_entries(path: Path) -> list[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise sp.StructpredError(f"{path} is not a caption file in UTF-8: {error}") from None
    if "\0" in text:
        raise sp.StructpredError(f"{path} is not a caption file in UTF-8: it has NUL bytes")
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith(("{", "["))
    entries = _read_json(path, text) if is_json else _read_table(path, text)
    if not entries:
        raise sp.StructpredError(f"{path} lists no images")
    return entries


def _read_json(path: Path, text: str) -> list[Entry]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise sp.StructpredError(f"{path} is not valid JSON: {error}") from None
    if isinstance(data, list):
        data = {"annotations": data}
    if not isinstance(data, dict) or not data.keys() & {"images", "annotations"}:
        raise sp.StructpredError(f'{path} is not a caption file: no "images" or "annotations"')
    entries: dict[str, Entry] = {}
    for place, image in _objects(data, "images", str(path)):
        entry = _karpathy_entry(image, place) if "filename" in image else _coco_entry(image, place)
        if entries.setdefault(str(entry.id), entry) != entry:
            raise sp.StructpredError(f"{place}: another image has the id {entry.id}")
    for place, annotation in _objects(data, "annotations", str(path)):
        image_id = _field(annotation, "image_id", int | str, place)
        if "images" not in data:
            entries.setdefault(str(image_id), Entry(image_id, str(image_id)))
        if str(image_id) not in entries:
            raise sp.StructpredError(f'{place}: the image {image_id} is not among the "images"')
        entries[str(image_id)].captions.append(_field(annotation, "caption", str, place))
    return list(entries.values())


def _coco_entry(image: dict[str, Any], place: str) -> Entry:
    image_id = _field(image, "id", int | str, place)
    named = {"file_name": str(image_id)} | image  # references for scoring need no files
    return Entry(image_id, _field(named, "file_name", str, place))


def _karpathy_entry(image: dict[str, Any], place: str) -> Entry:
    name = _field(image, "filename", str, place)
    known = {"filepath": "", "cocoid": image.get("id", name)} | image
    captions = [
        _field(sentence, "raw", str, where)
        if "raw" in sentence
        else " ".join(map(str, _field(sentence, "tokens", list, where)))
        for where, sentence in _objects(image, "sentences", place)
    ]
    return Entry(
        _field(known, "cocoid", int | str, place),
        Path(_field(known, "filepath", str, place), name).as_posix(),
        captions,
        _split_named(image.get("split"), place),
    )


def _objects(holder: dict[str, Any], key: str, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for index, value in enumerate(_field(holder, key, list, place) if key in holder else ()):
        if not isinstance(value, dict):
            raise sp.StructpredError(f"{place}: {key}[{index}] is not an object")
        yield f"{place}: {key}[{index}]", value


def _field(holder: dict[str, Any], key: str, kind: Any, place: str) -> Any:
    if key not in holder:
        raise sp.StructpredError(f'{place} has no "{key}"')
    if not isinstance(holder[key], kind):
        raise sp.StructpredError(f'{place}: "{key}" cannot be {json.dumps(holder[key])[:40]}')
    return holder[key]


def _split_named(name: Any, place: str) -> Split | None:
    if name is not None and str(name).lower() not in _SPLITS:
        raise sp.StructpredError(f"{place}: the split {name!r} is not train, val or test")
    return _SPLITS.get(str(name).lower())


def _read_table(path: Path, text: str) -> list[Entry]:
    lines = text.split("\n")
    listed = _flickr8k_splits(path)
    entries: dict[str, Entry] = {}
    for number, cell, caption, split in _headed_rows(path, lines) or _plain_rows(path, lines):
        if not (image := _IMAGE_CELL.fullmatch(cell.strip(' \t"'))):
            raise sp.StructpredError(f"{path}:{number}: {cell[:40]!r} is no image's file name")
        name = image[1]
        named = _split_named(
            split or listed.get(name, "train" if listed else None), f"{path}:{number}"
        )
        entries.setdefault(name, Entry(name, name, split=named)).captions.append(caption)
    return list(entries.values())


_Row: TypeAlias = tuple[int, str, str, str | None]  # line, image, caption, split


def _plain_rows(path: Path, lines: list[str]) -> list[_Row]:
    """Lines of a file name, any separator and a caption, as in Flickr8k.token.txt."""
    rows: list[_Row] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip(" \t,;|") or line.startswith(_FLICKR8K_STRAY):
            continue
        if not (match := _IMAGE_THEN_TEXT.match(line)):
            raise sp.StructpredError(
                f"{path}:{number}: expected an image's file name and then its caption, "
                'or a header with a column "caption"'
            )
        if "\t" in match[3].strip():
            raise sp.StructpredError(
                f'{path}:{number}: with over two columns, a header must name one "caption"'
            )
        rows.append((number, match[1], match[3].strip(), None))
    return rows


def _headed_rows(path: Path, lines: list[str]) -> list[_Row]:
    """The rows of a table with a column of captions, or none if there is no such header."""
    for start, line in enumerate(lines):
        if _IMAGE_THEN_TEXT.match(line):
            break
        separator = max("\t,;|", key=line.count)
        headings = [cell.strip(' "').lower() for cell in line.rstrip(separator).split(separator)]
        captions = [column for column, name in enumerate(headings) if name in _CAPTION_HEADINGS]
        if len(headings) > 1 and len(captions) > 1:
            raise sp.StructpredError(f"{path}:{start + 1}: several columns could be the caption")
        if len(headings) > 1 and captions:
            cells = _cells(path, lines, start + 1, separator)
            return [_row(path, number, row, headings, captions[0]) for number, row in cells]
    return []


def _cells(
    path: Path, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        (f"{line.rstrip()}\n" for line in lines[start:]),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if separator in ",;" else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    try:
        yield from ((start + reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise sp.StructpredError(f"{path}:{start + reader.line_num}: {error}") from None


def _row(path: Path, number: int, cells: list[str], headings: list[str], column: int) -> _Row:
    cells = [cell.strip() for cell in cells]
    if column == len(headings) - 1:  # an unquoted caption may hold the separator
        cells[column:] = [", ".join(filter(None, cells[column:]))]
    if len(cells) <= column or any(cells[len(headings) :]):
        raise sp.StructpredError(f"{path}:{number}: expected {len(headings)} columns")
    others = cells[:column] + cells[column + 1 :]
    image = next((cell for cell in others if _IMAGE_CELL.fullmatch(cell.strip('"'))), cells[0])
    return number, image, cells[column], dict(zip(headings, cells, strict=False)).get("split")


def _flickr8k_splits(path: Path) -> dict[str, str]:
    """From the lists that come beside Flickr8k's token file."""
    lists = {s: path.with_name(f"Flickr_8k.{s}Images.txt") for s in ("train", "dev", "test")}
    return {
        name.strip(): split
        for split, listing in lists.items()
        if listing.is_file()
        for name in listing.read_text(encoding="utf-8-sig").splitlines()
    }
