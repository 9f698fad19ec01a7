"""What the values in a mask mean."""

import colorsys
import csv
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from structpred import StructpredError

MAX_CLASS_ID = 65_534
STANFORD = ("sky", "tree", "road", "grass", "water", "building", "mountain", "foreground")

_VOID_NAMES = {"void", "unknown", "unlabeled", "unlabelled", "ignore", "ignored", "__ignore__"}
_HEADINGS = {
    **dict.fromkeys(["id", "index", "value"], "id"),
    **dict.fromkeys(["name", "class", "label", "class_name", "class_names"], "name"),
    **{word: word[0] for word in ("r", "g", "b", "red", "green", "blue")},
    **dict.fromkeys(["color", "colour", "rgb"], "color"),
}
_SEPARATORS = " \t,;:=|"
_GAP = f"[{_SEPARATORS}]+"
_RGB = rf"\(?(\d{{1,3}}){_GAP}(\d{{1,3}}){_GAP}(\d{{1,3}})\)?"
_NATURAL_COLORS = {
    "sky": 0x56B4E9,
    "tree": 0x1B7837,
    "road": 0x8E7CC3,
    "grass": 0x9ACD32,
    "water": 0x2145B8,
    "building": 0xC0392B,
    "mountain": 0x8C5A2B,
    "foreground": 0xFFB000,
}


class Legend(BaseModel):
    """The names and colors of class ids, as far as they are known, and the ids that are void."""

    model_config = ConfigDict(frozen=True)

    names: dict[int, str] = Field(default_factory=dict)
    colors: dict[int, int] = Field(default_factory=dict)  # 0xRRGGBB
    void: tuple[int, ...] = ()

    @classmethod
    def restore(cls, state: object, labels: Iterable[object]) -> "Legend":
        """From a model file, whose network gives these labels."""
        ids = list(labels)
        if not ids or not all(isinstance(k, int) and 0 <= k <= MAX_CLASS_ID for k in ids):
            raise StructpredError("its class ids are damaged")
        try:
            return cls.model_validate(state)
        except ValidationError:
            raise StructpredError("its class table is damaged") from None

    def name(self, class_id: int) -> str:
        return self.names.get(class_id, str(class_id))

    def color(self, class_id: int) -> tuple[int, int, int]:
        """The table's color, or one that suits the name, or one far from those of nearby ids."""
        code = self.colors.get(class_id, _NATURAL_COLORS.get(self.name(class_id)))
        if code is None:
            hue, shade = class_id * 0.618 % 1, class_id % 3
            red, green, blue = colorsys.hsv_to_rgb(hue, 0.9 - shade / 5, 0.75 + shade / 8)
            return int(255 * red), int(255 * green), int(255 * blue)
        return code >> 16 & 255, code >> 8 & 255, code & 255

    def with_void(self, void: Iterable[int]) -> "Legend":
        return self.model_copy(update={"void": tuple(sorted({*self.void, *void}))})

    def joined(self, other: "Legend") -> "Legend":
        """Both legends in one. They must not give one id two names."""
        if other == self:
            return self
        self.check_same_names(other, "one folder", "another")
        names, colors = other.names | self.names, other.colors | self.colors
        return Legend(names=names, colors=colors, void=self.void).with_void(other.void)

    def check_same_names(self, other: "Legend", here: str, there: str) -> None:
        for class_id in self.names.keys() & other.names.keys():
            if self.names[class_id].casefold() != other.names[class_id].casefold():
                raise StructpredError(
                    f"class {class_id} is {self.names[class_id]!r} in {here} "
                    f"but {other.names[class_id]!r} in {there}"
                )


def read_legend(path: Path) -> Legend:
    return parse_legend(read_text(path).splitlines(), str(path))


def parse_legend(lines: Iterable[str], source: str) -> Legend:
    """One class a line: its name, with an id, a color, both or neither. Ids count from 0."""
    names: dict[int, str] = {}
    colors: dict[int, int] = {}
    kinds = set()
    for number, text in _in_usual_order(list(lines)):
        line = text.replace('"', "").strip().strip(_SEPARATORS)
        if not line or re.match(r"#(?![0-9a-fA-F]{6}\b)", line):
            continue
        where = f"{source}, line {number}"
        line, color = _take_color(line, where)
        line, given_id = _take_id(line)
        kinds.add(given_id is None)
        if len(kinds) > 1:
            raise StructpredError(f"{where}: give every class an id, or none")
        if re.search(r"[,;\t]\d", line):
            raise StructpredError(f"{where}: {line!r} is no name, id or color of whole numbers")
        class_id = len(names) if given_id is None else given_id
        if class_id in names or class_id > MAX_CLASS_ID:
            raise StructpredError(f"{where}: class {class_id} is repeated or above {MAX_CLASS_ID}")
        if color in colors.values():
            raise StructpredError(f"{where}: another class has the color #{color:06x}")
        names[class_id] = line or str(class_id)
        if color is not None:
            colors[class_id] = color
    void = [key for key, name in names.items() if key < 0 or name.casefold() in _VOID_NAMES]
    return Legend(names=names, colors=colors, void=tuple(void))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise StructpredError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise StructpredError(f"{path}: {error.strerror}") from error


def _in_usual_order(lines: list[str]) -> list[tuple[int, str]]:
    """The numbered lines. Those under a table's headings become id, name and color."""
    for (above, line), separator in product(enumerate(lines[:5], 1), ",;\t| "):
        cells = line.replace('"', "").casefold().split(separator)
        roles = [_HEADINGS.get(cell.strip()) for cell in cells]
        if "name" in roles and len(set(roles) - {None}) > 1:
            if separator == " ":  # a name may hold spaces, so these are no columns
                return list(enumerate(lines, 1))[above:]
            table = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
            rows = (dict(zip(roles, cells, strict=False)) for cells in table)
            order = "id", "name", "r", "g", "b", "color"
            texts = (",".join(row[role] for role in order if role in row) for row in rows)
            return list(enumerate(texts, above + 1))
    return list(enumerate(lines, 1))


def _take_color(line: str, where: str) -> tuple[str, int | None]:
    if found := re.search(r"#([0-9a-fA-F]{6})\b", line):
        color = int(found[1], 16)
    elif found := re.search(rf"(?:^|{_GAP}){_RGB}$", line) or re.match(_RGB + _GAP, line):
        red, green, blue = map(int, found.groups())
        if max(red, green, blue) > 255:
            raise StructpredError(f"{where}: a color's red, green and blue go from 0 to 255")
        color = red << 16 | green << 8 | blue
    else:
        return line, None
    return (line[: found.start()] + line[found.end() :]).strip(_SEPARATORS), color


def _take_id(line: str) -> tuple[str, int | None]:
    # After a name, a plain space does not set off an id: "zone 2" is a name.
    found = re.match(rf"(-?\d{{1,9}})\.?(?:{_GAP}|$)", line)
    found = found or re.search(r"[\t,;:=|] *(-?\d{1,9})$", line)
    if not found:
        return line, None
    return (line[: found.start()] + line[found.end() :]).strip(_SEPARATORS), int(found[1])
