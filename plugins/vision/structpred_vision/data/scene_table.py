"""scenes.csv: the scene type of each image."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from structpred import StructpredError

from .legend import read_text

_SCENE_HEADINGS = ("scene", "scene type", "scene_type", "type", "category", "class", "label")

Row = tuple[int, list[str]]  # a line's number and its cells


def read_scene_table(
    path: Path, images: Sequence[str], key_of: Callable[[str], str]
) -> dict[str, str]:
    """The scene types by image. `key_of` turns a cell into one of `images`, if it names one."""
    known, text = set(images), read_text(path)

    def naming_cells(rows: list[Row]) -> Counter[int]:
        return Counter(
            column
            for _, cells in rows
            for column, cell in enumerate(cells)
            if len(cells) > 1 and key_of(cell) in known
        )

    readings = [_rows(text, separator, path) for separator in ",;\t| "]
    rows = max(readings, key=lambda rows: naming_cells(rows).total())
    if not naming_cells(rows):
        raise StructpredError(f"{path}: no row has the name of an image and its scene type")
    [(image_column, _)] = naming_cells(rows).most_common(1)
    keys = [key_of(_cell(cells, image_column)) for _, cells in rows]
    start = next(index for index, key in enumerate(keys) if key in known)
    scene_column = _scene_column(path, rows[:start], rows[start:], image_column)

    types: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for key, (line, cells) in zip(keys[start:], rows[start:], strict=True):
        if key not in known and (unlisted := known.difference(keys)):
            raise StructpredError(
                f"{path}, line {line}: there is no image {_cell(cells, image_column)!r}, "
                f"and no row for the image {min(unlisted)}"
            )
        if key in known and (scene := _cell(cells, scene_column)):
            scene = spellings.setdefault(scene.casefold(), scene)
            if types.setdefault(key, scene) != scene:
                raise StructpredError(f"{path}, line {line}: {key} is already {types[key]!r}")
    return types


def _rows(text: str, separator: str, path: Path) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise StructpredError(f"{path}, line {reader.line_num}: {error}") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _cell(cells: list[str], column: int) -> str:
    return unicodedata.normalize("NFC", cells[column]) if column < len(cells) else ""


def _scene_column(path: Path, above: list[Row], rows: list[Row], image_column: int) -> int:
    others = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    others.discard(image_column)
    headings = [cell.casefold() for cell in above[-1][1]] if above else []
    for heading in _SCENE_HEADINGS:
        if heading in headings and headings.index(heading) != image_column:
            column = headings.index(heading)
            if max(others, default=0) < len(headings):
                return column
    if len(others) != 1:
        raise StructpredError(f"{path}: which column is the scene type? Head it 'scene'")
    return others.pop()
