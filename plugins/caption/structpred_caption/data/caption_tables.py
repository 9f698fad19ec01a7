"""Captions in CSV and TSV files, Flickr8k's token file among them."""

import ast
import json
import re
from collections.abc import Iterable
from pathlib import Path

import structpred as sp
from structpred.files import read_lines
from structpred.tables import Table, read_table

from .entries import (
    IMAGE_SUFFIXES,
    SPLIT_HEADINGS,
    Entry,
    caption_columns,
    grouped,
    is_caption_heading,
    split_named,
)

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_IMAGE_CELL = re.compile(rf"(.+(?:{_SUFFIX}))(?:#\d+)?", re.IGNORECASE)
_TOKEN_WITH_SPACES = re.compile(rf"^([^\t]+?(?:{_SUFFIX})#\d+) +(?![\t,;| ])", re.IGNORECASE)
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_LIST = re.compile(rf"[\[(]\s*+(?:(?:{_QUOTED})\s*+,?\s*+)*+[\])]", re.DOTALL)
_FLICKR8K_STRAY = "2258277193_586949ec62.jpg.1#"
"""The published token file has captions for this image, which the data set lacks."""


def read_caption_table(path: Path, lines: Iterable[str]) -> list[Entry]:
    """The entries in the `lines` of the table at `path`."""
    lines = (
        "" if line.startswith(_FLICKR8K_STRAY) else _TOKEN_WITH_SPACES.sub("\\1\t", line)
        for line in lines
    )
    table = read_table(lines, str(path), _is_header, lambda cells: _is_image(cells[0]))
    if table is None:
        raise sp.StructpredError(
            f"{path} lists no images: it must begin with a header that has a column 'caption', "
            "or with an image's file name, a tab or a comma, and its caption"
        )
    if not table.rows:
        return []
    image_column, columns = _image_column(table), _caption_columns(table)
    split_column, listed = table.column(SPLIT_HEADINGS, "split"), _flickr8k_splits(path)
    rows = []
    for row in table.rows:
        place, cell = table.place(row), row.cells[image_column]
        if not (image := _IMAGE_CELL.fullmatch(cell)):
            raise sp.StructpredError(f"{place}: {cell[:40]!r} is no image's file name")
        name = image[1]
        if split_column is not None:
            split = split_named(row.cells[split_column], place)
        else:
            split = split_named(listed.get(name, "train") if listed else None, place)
        captions = [text for column in columns for text in _texts(row.cells[column], place)]
        rows.append((place, Entry(name, name, captions, split)))
    return grouped(rows)


def _is_image(cell: str) -> bool:
    return _IMAGE_CELL.fullmatch(cell) is not None


def _is_header(headings: list[str]) -> bool:
    return any(map(is_caption_heading, headings)) and not any(map(_is_image, headings))


def _image_column(table: Table) -> int:
    cells = table.rows[0].cells
    files = [column for column, cell in enumerate(cells) if _is_image(cell)]
    return min(files, key=lambda column: "://" in cells[column], default=0)


def _caption_columns(table: Table) -> list[int]:
    if not table.headings:
        if (width := len(table.rows[0].cells)) > 2:
            raise sp.StructpredError(
                f"{table.place(table.rows[0])} has {width} cells, which could be several captions, "
                "other columns, or one caption that lacks its quotes: a header must name them, "
                "as in 'image,caption,caption2'"
            )
        return [1]
    columns = caption_columns(table.headings, table.source)
    for column, name in enumerate(table.headings):
        is_prose = any(" " in row.cells[column] for row in table.rows)
        if column not in columns and is_prose and (not name or "caption" in name):
            raise sp.StructpredError(
                f"{table.source}: column {column + 1} ({name!r}) could hold further captions; "
                "head it like 'caption2' if it does, and like 'note' if not"
            )
    return columns


def _texts(cell: str, place: str) -> list[str]:
    """A cell's caption, or those of a list as JSON, Python or NumPy writes it."""
    if not re.match(r"""\[\s*["'\]]|\(["']""", cell):
        return [cell] if cell else []
    try:
        if _LIST.fullmatch(cell):
            texts = re.findall(_QUOTED, cell, re.DOTALL)
            return [
                json.loads(t, strict=False) if t[0] == '"' else ast.literal_eval(t) for t in texts
            ]
    except (ValueError, SyntaxError):
        pass
    raise sp.StructpredError(f"{place}: {cell[:40]!r} begins as a list of captions, but is none")


def _flickr8k_splits(path: Path) -> dict[str, str]:
    """From the lists that come beside Flickr8k's token file."""
    lists = {s: path.with_name(f"Flickr_8k.{s}Images.txt") for s in ("train", "dev", "test")}
    return {
        name.strip(): split
        for split, listing in lists.items()
        if listing.is_file()
        for name in read_lines(listing)
    }
