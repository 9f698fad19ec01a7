"""A strict reader of CSV and TSV files, as spreadsheets and people write them.

Nothing is inferred from how a file's values are distributed. The caller says what a header and a
record look like, and the first line that is either fixes the separator.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .errors import StructpredError

__all__ = ["Row", "Table", "heading", "read_table"]

_SEPARATORS = "\t,;|"
_UNQUOTED = "\t|"  # files with these hold bare quotation marks, so a record is always one line


class Row(NamedTuple):
    """A record's `cells`, trimmed and in Unicode's composed form, and its `line`, from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The records of a file. Empty rows are left out, and all others are equally long.

    Attributes:
        source: The file's name, for messages.
        headings: Each column's, as `heading` gives it. Without a header there are none.
        rows: The records.
    """

    source: str
    headings: list[str]
    rows: list[Row]

    def column(self, names: Collection[str], role: str) -> int | None:
        """The one column whose heading is among `names`, if any. Errors call it the `role`."""
        found = [column for column, name in enumerate(self.headings) if name in names]
        if len(found) > 1:
            choices = " or ".join(repr(self.headings[column]) for column in found)
            raise StructpredError(f"{self.source}: the {role} could be {choices}; rename one")
        return found[0] if found else None

    def place(self, row: Row) -> str:
        """The file and line of `row`, to begin a message with."""
        return f"{self.source}, line {row.line}"


def heading(cell: str) -> str:
    """A header's `cell` in lower case, with `_` between its words: "File name" is `file_name`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", cell).strip().casefold())


def read_table(
    lines: Iterable[str],
    source: str,
    is_header: Callable[[list[str]], bool],
    is_record: Callable[[list[str]], bool],
) -> Table | None:
    """Reads a table whose cells are separated by tabs, commas, semicolons or bars.

    Lines above a header, such as a title, are passed over. With no header, the first line must
    be a record. A record may have fewer cells than the header or the first record, but not more.

    Args:
        lines: The text, as from `structpred.files.read_lines`.
        source: The file's name, for messages.
        is_header: Whether a line is the header, from the `heading` of each of its cells.
        is_record: Whether a line is a record, from its cells.

    Returns:
        The table, or None if it begins with neither a header nor a record.
    """
    texts, titled = [line.rstrip() + "\n" for line in lines], False
    for start, text in enumerate(texts):
        readings = {s: cells for s in _SEPARATORS if len(cells := _split(text, s)) > 1}
        headers = [s for s, cells in readings.items() if is_header(list(map(heading, cells)))]
        separators = headers or [s for s, cells in readings.items() if is_record(cells)]
        if len(separators) > 1:
            choices = " or by ".join(map(repr, separators))
            raise StructpredError(f"{source}, line {start + 1} could be separated by {choices}")
        if separators and (headers or not titled):
            return _table(source, _rows(texts, start, separators[0], source), bool(headers))
        if separators:
            break
        titled = titled or text.strip().strip(_SEPARATORS) not in ("", "sep=")  # Excel's hint
    return None


def _table(source: str, rows: Iterator[Row], headed: bool) -> Table:
    first, *rest = rows
    width = len(first.cells)
    table = Table(source, list(map(heading, first.cells)) if headed else [], [])
    for row in rest if headed else (first, *rest):
        if len(row.cells) > width:
            raise StructpredError(
                f"{table.place(row)} has {len(row.cells)} cells, but line {first.line} has "
                f"{width}: put quotes around a text that holds the separator, or head every column"
            )
        table.rows.append(Row(row.line, row.cells + [""] * (width - len(row.cells))))
    return table


def _rows(texts: list[str], start: int, separator: str, source: str) -> Iterator[Row]:
    reader, line = _reader(texts[start:], separator, strict=True), start + 1
    try:
        for cells in reader:
            if cells := _cleaned(cells, separator):
                yield Row(line, cells)
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise StructpredError(
            f"{source}, line {line}: {error}; a cell with a quotation mark in it is written "
            "between quotes, with that mark doubled"
        ) from None


def _split(text: str, separator: str) -> list[str]:
    try:
        return _cleaned(next(_reader([text], separator, strict=False)), separator)
    except csv.Error:
        return []


def _reader(texts: list[str], separator: str, strict: bool) -> Any:
    return csv.reader(
        texts,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if separator in _UNQUOTED else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=strict,
    )


def _cleaned(cells: list[str], separator: str) -> list[str]:
    """Without the empty cells at the end."""
    cells = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
    if separator in _UNQUOTED:
        cells = [_unquoted(cell) if cell.startswith('"') else cell for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*+)"', cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell
