"""classes.txt and its like: a table with headings, or a list with a class on each line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from structpred import StructpredError
from structpred.files import read_lines
from structpred.tables import Table, heading, read_table

from .legend import MAX_CLASS_ID, Legend

_VOID_NAMES = {"void", "unknown", "unlabeled", "unlabelled", "ignore", "ignored", "__ignore__"}
_HEADINGS = {
    "id": {"id", "idx", "index", "value", "pixel_value", "class_id", "label_id", "category_id"},
    "name": {"name", "names", "class", "classes", "class_name", "class_names"}
    | {"label", "labels", "label_name", "category", "category_name"},
    "color": {"color", "colour", "rgb", "hex"},
    **{band: {band, band[0]} for band in ("red", "green", "blue")},
}
_ROLES = {name: role for role, names in _HEADINGS.items() for name in names}

_GAP = r"(?: *[\t,;|:] *| = | +)"
_ID = r"(?P<id>-?\d{1,9})"
_COLOR = rf"(?P<color>#[0-9a-fA-F]{{6}}|[(\[]?\d{{1,3}}{_GAP}\d{{1,3}}{_GAP}\d{{1,3}}[)\]]?)"
_NAME = r"(?P<name>.+?)"
_FORMS = [
    rf"{_ID}\.?{_GAP}(?P<name>\d*\D.*?){_GAP}{_COLOR}",
    rf"{_ID}{_GAP}{_COLOR}{_GAP}{_NAME}",
    rf"{_COLOR}{_GAP}{_NAME}",
    rf"{_ID}\.?(?:=|{_GAP}){_NAME}",
    _ID,
    # After a name, a plain space does not set off an id: "zone 2" is a name.
    rf"(?P<name>[^\t,;|]+?) *[\t,;|:=] *{_ID}(?:{_GAP}{_COLOR})?",
    rf"{_NAME}{_GAP}{_COLOR}:*",  # CVAT's labelmap.txt ends each line with colons
    _NAME,
]
_STRAY_NUMBER = re.compile(r"[,;|\t] *\d|^\d[\d.eE+-]*[,;|\t]|^\d+\.0+ ")
_LONGEST_LINE = 300


class _Entry(NamedTuple):
    place: str
    name: str
    id: str | None = None
    color: str | None = None


def read_legend(path: Path) -> Legend:
    """The classes in the file at `path`."""
    return parse_legend(read_lines(path), str(path))


def parse_legend(lines: Iterable[str], source: str) -> Legend:
    """Reads classes, each a name with an id, a color, both or neither. Ids count from 0.

    Args:
        lines: A table with headings, or one class on each.
        source: What errors call the text.
    """
    lines = list(lines)
    table = read_table(lines, source, _is_header, lambda cells: False)
    entries = list(_listed(lines, source) if table is None else _tabled(table))
    if not entries:
        raise StructpredError(f"{source} names no class")
    names: dict[int, str] = {}
    owners: dict[int, int] = {}
    for place, name, given_id, given_color in entries:
        if (given_id is None) != (entries[0].id is None):
            raise StructpredError(f"{place}: give every class an id, or none")
        class_id = len(names) if given_id is None else _whole(given_id, place)
        if class_id in names or class_id > MAX_CLASS_ID:
            raise StructpredError(f"{place}: class {class_id} is repeated or above {MAX_CLASS_ID}")
        names[class_id] = " ".join(name.split()) or str(class_id)
        if given_color and owners.setdefault(_color(given_color, place), class_id) != class_id:
            raise StructpredError(f"{place}: another class has the color {given_color}")
    void = [key for key, name in names.items() if key < 0 or name.casefold() in _VOID_NAMES]
    return Legend(names=names, colors={k: color for color, k in owners.items()}, void=tuple(void))


def _is_header(headings: list[str]) -> bool:
    roles = {_ROLES[name] for name in headings if name in _ROLES}
    return "name" in roles and len(roles) > 1


def _tabled(table: Table) -> Iterator[_Entry]:
    columns = {role: table.column(names, f"class's {role}") for role, names in _HEADINGS.items()}
    if columns["id"] is None:
        _check_no_other_ids(table)
    for row in table.rows:
        cells = {role: row.cells[column] for role, column in columns.items() if column is not None}
        bands = [cells.get(band, "") for band in ("red", "green", "blue")]
        color = ",".join(bands) if any(bands) else cells.get("color")
        yield _Entry(table.place(row), cells["name"], cells.get("id"), color)


def _check_no_other_ids(table: Table) -> None:
    counted = list(map(str, range(len(table.rows))))
    for column, name in enumerate(table.headings):
        cells = [row.cells[column] for row in table.rows]
        could_be_ids = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
        if name not in _ROLES and could_be_ids and cells != counted:
            raise StructpredError(
                f"{table.source}: the classes could count from 0, or have the ids in the column "
                f"{name!r}; head a column 'id'"
            )


def _listed(lines: Sequence[str], source: str) -> Iterator[_Entry]:
    texts = (" ".join(re.split(r"[^\S\t]+", line.strip().rstrip(",;|\t"))) for line in lines)
    numbered = [
        (f"{source}, line {number}", unicodedata.normalize("NFC", text))
        for number, text in enumerate(texts, 1)
        if text and not re.match(r"#(?![0-9a-fA-F]{6}\b)|```|sep=$", text)
    ]
    if numbered and _is_heading_line(*numbered[0]):
        del numbered[0]
    elif len(numbered) > 2 and _could_be_title(numbered[0][1], lines):
        place, text = numbered[0]
        raise StructpredError(
            f"{place}: {text!r} could be a class or a title; start a title with #, "
            "or give every class an id"
        )
    for place, text in numbered:
        if len(text) > _LONGEST_LINE:
            raise StructpredError(f"{place} is over {_LONGEST_LINE} characters: one class a line")
        text = re.sub(r'(?<![^\s,;|:])"([^"]*)"(?![^\s,;|:])', r"\1", text)
        found = next(filter(None, (re.fullmatch(form, text) for form in _FORMS)), None)
        parts = found.groupdict() if found else {}
        if not parts or _STRAY_NUMBER.search(parts.get("name", "")):
            raise StructpredError(f"{place}: {text!r} is no name, id or color of whole numbers")
        yield _Entry(place, parts.get("name", ""), parts.get("id"), parts.get("color"))


def _is_heading_line(place: str, text: str) -> bool:
    """Whether a list begins with words such as `name` or `id name`, which are no class."""
    cells = [heading(cell.strip(' ":')) for cell in re.split("[\t,;|]", text)]
    roles = [_ROLES.get(word) for word in (cells if cells[0] in _ROLES else text.lower().split())]
    in_order = roles[: 1 + ("id" in roles)] in (["name"], ["id", "name"])
    if all(roles) and in_order and cells != ["label"]:
        return True
    if any(_ROLES.get(cell) == "name" for cell in cells) and not re.search(r"\d", text):
        raise StructpredError(
            f"{place}: {text!r} could be a class or a header; head the columns 'id,name'"
        )
    return False


def _could_be_title(first: str, lines: Sequence[str]) -> bool:
    """Whether a list's first line has no id, and speaks of classes or stands apart from them."""
    if re.search(rf"^-?\d|[\t,;|:=] *{_ID}$|{_COLOR}", first):
        return False
    bare = (line.strip(" ,;\t\r\n") for line in lines if not line.startswith("#"))
    paragraphs = re.split(r"\n{2,}", "\n".join(bare).strip())
    stands_apart = len(paragraphs) == 2 and "\n" not in paragraphs[0]
    return stands_apart or bool(re.search(r"(?i)\b(classes|labels|categories)\b|:$", first))


def _whole(text: str, place: str) -> int:
    try:
        if (number := float(text)).is_integer():
            return int(number)
    except ValueError:
        pass
    raise StructpredError(f"{place}: {text!r} is no id or color of whole numbers")


def _color(text: str, place: str) -> int:
    if re.fullmatch("#?[0-9a-fA-F]{6}", text):
        return int(text[-6:], 16)
    bands = [_whole(band, place) for band in re.split(_GAP, text.strip("()[] "))]
    if len(bands) != 3 or not all(0 <= band <= 255 for band in bands):
        raise StructpredError(f"{place}: a color is #rrggbb, or red, green and blue from 0 to 255")
    return bands[0] << 16 | bands[1] << 8 | bands[2]
