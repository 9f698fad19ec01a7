"""Reads the sentences, words and tags of CoNLL-U files (universaldependencies.org/format.html)."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from structpred import Item, StructpredError

from ..sentences import Sentence, Span

Row: TypeAlias = dict[str, str]

_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_OWN_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")  # of CoNLL-U Plus
_FIRST_ROW = re.compile(
    r"(?:\s|#.*\n)*+1(?:-\d+)?(?:(?:\t[^\t\n]+){9}|(?: +\S+){5} +(?:\d+|_)(?: +\S+){3})[ \t]*$",
    re.MULTILINE,
)
_RANGE = re.compile(r"\d+-(\d+)")
_EMPTY_NODE = re.compile(r"\d+\.\d+")


def looks_like_conllu(head: str) -> bool:
    """Whether a text that begins with `head` opens, after any comments, with a row of CoNLL-U."""
    return bool(_FIRST_ROW.match(head) or _OWN_COLUMNS.match(head))


def read_conllu(lines: Iterable[str], name: str) -> Iterator[Item]:
    """An item for each sentence, with the XPOS tags or else the UPOS tags.

    Args:
        lines: Those of the file.
        name: Of the file, for messages. A broken sentence gives an item with its error.
    """
    columns, block = _COLUMNS, list[tuple[int, str]]()
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff").strip()  # files that were joined each bring their own mark
        is_row = bool(line) and not line.startswith("#")
        if own := _OWN_COLUMNS.match(line):
            columns = own[1].split()
        if block and (not line or (is_row and _begins_anew(line, block[-1][1]))):
            yield _item(block, columns, name)
            block = []
        if is_row:
            block.append((number, line))
    if block:
        yield _item(block, columns, name)


def _begins_anew(line: str, previous: str) -> bool:
    """Whether the numbering starts over, as it does where a blank line has been lost."""
    return line.startswith(("1\t", "1 ", "1-")) and not previous.startswith(("1-", "0."))


def _item(block: list[tuple[int, str]], columns: list[str], name: str) -> Item:
    place = f"{name}, line {block[0][0]}"
    try:
        return Item(_sentence(block, columns, name), place)
    except StructpredError as error:
        return Item(error, name)


def _sentence(block: list[tuple[int, str]], columns: list[str], name: str) -> Sentence:
    words: list[str] = []
    tags: list[str] = []
    spans: list[Span] = []
    text, token, last_in_token, cursor = "", (0, 0), 0, 0
    for number, line in block:
        row = _row(line, columns, f"{name}, line {number}")
        given, form = row.get("ID", str(len(words) + 1)), row["FORM"]
        if _EMPTY_NODE.fullmatch(given):
            continue
        if len(words) >= last_in_token:  # a token of the text, which may hold several words
            token, cursor = (len(text), len(text) + len(form)), len(text)
            text += form if "SpaceAfter=No" in row.get("MISC", "") else f"{form} "
        if several := _RANGE.fullmatch(given):
            last_in_token = int(several[1])
            continue
        if given != str(len(words) + 1):
            raise StructpredError(
                f"{name}, line {number}: expected word {len(words) + 1}, found {given[:20]!r}"
            )
        # "Don't" shows both of its words. Spanish "del" does not show "el", which gets all of it.
        is_shown = text.startswith(form, cursor, token[1])
        spans.append((cursor, cursor + len(form)) if is_shown else token)
        cursor += len(form) * is_shown
        words.append(form)
        tags.append(next((row[c] for c in ("XPOS", "UPOS") if row.get(c, "_") != "_"), ""))
    return Sentence(words, text.rstrip(" "), spans=spans, tags=tags)


def _row(line: str, columns: list[str], place: str) -> Row:
    cells = [cell.strip() or "_" for cell in line.split("\t" if "\t" in line else None)]
    if len(cells) != len(columns):
        raise StructpredError(
            f"{place}: a row of CoNLL-U has {len(columns)} columns, and this has {len(cells)}"
        )
    if "FORM" not in columns:
        raise StructpredError(f"{place}: the file's columns include no FORM")
    return dict(zip(columns, cells, strict=True))
