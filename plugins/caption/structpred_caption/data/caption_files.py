"""Caption files of every kind, and those in JSON: COCO's, Karpathy's, and plain records."""

import json
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import structpred as sp
from structpred.files import read_lines
from structpred.tables import heading

from .caption_tables import read_caption_table
from .entries import SPLIT_HEADINGS, Entry, caption_columns, grouped, leak_free, split_named

CAPTION_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", ".token", ".csv", ".tsv")

_FILE_KEYS = ("file_name", "filename", "image", "image_path", "file")

_Object = tuple[str, dict[str, Any]]  # with its place in the file


def read_entries(path: Path) -> list[Entry]:
    """The images that the caption file at `path` lists, each in one split at most."""
    lines, suffix = list(read_lines(path)), path.suffix.lower()
    first = next((line.lstrip() for line in lines if not line.isspace()), "")
    if suffix in (".jsonl", ".ndjson"):
        places = ((f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if line.strip())
        entries = _records(_object(place, _parsed(line, place)) for place, line in places)
    elif suffix == ".json" or first.startswith(("{", "[")):
        entries = _read_json(str(path), _parsed("".join(lines), str(path)))
    else:
        entries = read_caption_table(path, lines)
    if not entries:
        raise sp.StructpredError(f"{path} lists no images")
    kept = leak_free([entry.file_name for entry in entries], [entry.split for entry in entries])
    return list(compress(entries, kept))


def _parsed(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; name it .jsonl if each line is a record" if "Extra data" in str(error) else ""
        raise sp.StructpredError(f"{place} is not valid JSON: {error}{hint}") from None


def _read_json(source: str, data: Any) -> list[Entry]:
    if isinstance(data, list):
        data = {"annotations": data}
    if not isinstance(data, dict) or not data.keys() & {"images", "annotations"}:
        raise sp.StructpredError(f'{source} is not a caption file: no "images" or "annotations"')
    if "images" not in data:
        return _records(_objects(data, "annotations", source))
    images: dict[str, tuple[str, Entry]] = {}
    for place, image in _objects(data, "images", source):
        entry = _karpathy_entry(image, place) if "filename" in image else _coco_entry(image, place)
        if images.setdefault(str(entry.id), (place, entry))[1] != entry:
            raise sp.StructpredError(f"{place}: another image has the id {entry.id}")
    rows = list(images.values())
    for place, annotation in _objects(data, "annotations", source):
        image_id = _field(annotation, "image_id", int | str, place)
        if str(image_id) not in images:
            raise sp.StructpredError(f'{place}: the image {image_id} is not among the "images"')
        _, entry = images[str(image_id)]
        split = split_named(annotation.get("split"), place) or entry.split
        captions = _captions(annotation, "caption", place)
        rows.append((place, Entry(entry.id, entry.file_name, captions, split)))
    described = {entry.id for _, entry in rows if entry.captions}
    entries = grouped([row for row in rows if row[1].captions or row[1].id not in described])
    order = {image_id: number for number, image_id in enumerate(images)}
    return sorted(entries, key=lambda entry: order[str(entry.id)])


def _records(records: Iterator[_Object]) -> list[Entry]:
    """Objects that each name an image and its captions, as COCO results and metadata.jsonl do."""
    rows = []
    for place, given in records:
        record = {heading(key): value for key, value in given.items()}
        keys = list(record)
        file_key = next((key for key in _FILE_KEYS if key in record), None)
        if file_key is None and "image_id" not in record:
            raise sp.StructpredError(f'{place} has no "file_name" or "image_id"')
        image_id = _field(
            record, "image_id" if "image_id" in record else file_key, int | str, place
        )
        name = _field(record, file_key, str, place) if file_key else str(image_id)
        caption_keys = [keys[k] for k in caption_columns(keys, place)] or ["caption"]
        captions = [text for key in caption_keys for text in _captions(record, key, place)]
        split = next((record[key] for key in SPLIT_HEADINGS if key in record), None)
        rows.append((place, Entry(image_id, name, captions, split_named(split, place))))
    return grouped(rows)


def _coco_entry(image: dict[str, Any], place: str) -> Entry:
    image_id = _field(image, "id", int | str, place)
    named = {"file_name": str(image_id)} | image  # references for scoring need no files
    split = split_named(image.get("split"), place)
    return Entry(image_id, _field(named, "file_name", str, place), [], split)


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
        split_named(image.get("split"), place),
    )


def _captions(holder: dict[str, Any], key: str, place: str) -> list[str]:
    value = _field(holder, key, str | list, place)
    texts = [value] if isinstance(value, str) else value
    return [_field({key: text}, key, str, place) for text in texts]


def _objects(holder: dict[str, Any], key: str, place: str) -> Iterator[_Object]:
    for index, value in enumerate(_field(holder, key, list, place) if key in holder else ()):
        yield _object(f"{place}: {key}[{index}]", value)


def _object(place: str, value: Any) -> _Object:
    if not isinstance(value, dict):
        raise sp.StructpredError(f"{place} is not an object")
    return place, value


def _field(holder: dict[str, Any], key: str | None, kind: Any, place: str) -> Any:
    if key not in holder:
        raise sp.StructpredError(f'{place} has no "{key}"')
    if not isinstance(holder[key], kind):
        raise sp.StructpredError(f'{place}: "{key}" cannot be {json.dumps(holder[key])[:40]}')
    return holder[key]
