"""scenes.csv: the scene type of each image."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import structpred as sp
from structpred.files import read_lines
from structpred.tables import Table, heading, read_table
from structpred_vision.images import IMAGE_SUFFIXES

from .matching import name_key

_SCENE_HEADINGS = {"scene", "scene_type"}
_LOOSE_HEADINGS = {"type", "category", "class", "label"}
_IMAGE_HEADINGS = {"image", "image_name", "file", "filename", "file_name", "name", "path", "photo"}


def read_scene_table(path: Path, images: Collection[str]) -> dict[str, str]:
    """The scene type of each image that has one.

    Args:
        path: A table of images and their types.
        images: The `name_key` of each image in the data folder. The result has these as its keys.
    """
    known, headings = set(images), _SCENE_HEADINGS | _LOOSE_HEADINGS | _IMAGE_HEADINGS

    def is_record(cells: list[str]) -> bool:
        return any(_key(cell) in known for cell in cells) or _is_file_name(cells[0])

    def is_header(names: list[str]) -> bool:
        return not headings.isdisjoint(names) and not any(map(_is_file_name, names))

    table = read_table(read_lines(path), str(path), is_header, is_record)
    if table is None:
        raise sp.StructpredError(f"{path} must begin with a header, such as 'image,scene'")
    image_column = _image_column(table, known)
    scene_column = _scene_column(table, image_column)
    keys = [_key(row.cells[image_column]) for row in table.rows]
    unlisted = known.difference(keys)
    types: dict[str, str] = {}
    written = [" ".join(row.cells[scene_column].split()) for row in table.rows]
    spellings = {_folded(text): text for text, _ in reversed(Counter(written).most_common())}
    for key, row, text in zip(keys, table.rows, written, strict=True):
        if key not in known and unlisted:
            raise sp.StructpredError(
                f"{table.place(row)}: there is no image {row.cells[image_column]!r}, "
                f"and no row for the image {min(unlisted)}"
            )
        scene = spellings[_folded(text)]
        if key in known and scene and types.setdefault(key, scene) != scene:
            raise sp.StructpredError(f"{table.place(row)}: {key} is already {types[key]!r}")
    if untyped := known - types.keys():
        sp.warn(f"{path} gives no scene type to {len(untyped):,} image(s), such as {min(untyped)}")
    return types


def _folded(scene: str) -> str:
    return heading(scene).rstrip(".")


def _is_file_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _key(cell: str) -> str:
    return name_key(cell).rpartition("images/")[2].removeprefix("./")


def _image_column(table: Table, known: set[str]) -> int:
    naming = {k for row in table.rows for k, cell in enumerate(row.cells) if _key(cell) in known}
    if not naming:
        raise sp.StructpredError(f"{table.source}: no row names an image and its scene type")
    if len(naming) == 1:
        return naming.pop()
    column = table.column(_IMAGE_HEADINGS, "image") if table.headings else 0
    if column is None:
        raise sp.StructpredError(f"{table.source}: which column is the image? Head it 'image'")
    return column


def _scene_column(table: Table, image_column: int) -> int:
    for names in (_SCENE_HEADINGS, _LOOSE_HEADINGS):
        if (column := table.column(names, "scene type")) is not None:
            return column
    if len(table.rows[0].cells) != 2:
        raise sp.StructpredError(f"{table.source}: which column is the scene type? Head it 'scene'")
    return 1 - image_column
