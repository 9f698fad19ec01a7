"""Finds the treebanks among files."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from structpred import StructpredError
from structpred.files import find_files, read_lines, read_text, report_skipped

from ..brackets import Bracketing
from .conventions import USUAL, Conventions
from .reader import REMARK, TITLE_LINE, parse_brackets

HEAD = 8192
"""The number of characters by which a text is known as a treebank."""

_SUFFIXES = (".mrg", ".psd", ".ptb", ".penn", ".parse", ".tree", ".trees")
_REMARK_LINE = re.compile(rf"^[ \t]*{REMARK}", re.MULTILINE)
_TITLE = re.compile(rf"(?:\s*+(?=.{{,200}}\n){TITLE_LINE}){{,20}}+\s*+(?=\()")
_NESTED_LABELS = re.compile(r"\(\s*+[^\s()]++\s*+\(\s*+([^\s()]++)\s++[^\s)]")
_DOCUMENTATION = re.compile(r"readme.*|.*\.md|.*~", re.IGNORECASE)  # its trees are no data


def read_treebank(
    paths: Sequence[str | Path], conventions: Conventions = USUAL
) -> list[Bracketing]:
    """The trees of files and folders, gzipped or not.

    Args:
        paths: A file that is named here must be a treebank. Of a folder's files, those that are
            none are skipped, with a warning that names them.
        conventions: How to read words, tags and labels.
    """
    named, trees, skipped = set(map(Path, paths)), list[Bracketing](), []
    for file in find_files(paths):
        if file in named or _is_treebank(file):
            trees += parse_brackets(read_text(file), str(file), conventions)
        else:
            skipped.append(file)
    report_skipped(skipped, "no bracketed trees in UTF-8 were found there")
    if not trees:
        raise StructpredError(f"there are no bracketed trees in {', '.join(map(str, paths))}")
    return trees


def has_treebank_suffix(path: Path) -> bool:
    """Whether a file's name says that it holds trees."""
    return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def title_before_trees(head: str) -> str | None:
    """If a text that begins with `head` is mostly trees, its title or ""; otherwise None."""
    head = _REMARK_LINE.sub("", head[: 2 * HEAD])
    title = _TITLE.match(head)
    labels = title and _NESTED_LABELS.search(head, title.end())
    if not title or not labels:
        return None
    rest = head[title.end() :]
    if labels[1].islower() and rest.count("(") < 3:
        return None  # (Applause (loud and long))
    depth = lead = 0
    for piece in re.findall(r"[()]|[^\s()]+", rest):
        depth = max(depth + (piece == "(") - (piece == ")"), 0)
        lead += len(piece) if depth else -len(piece)
    return title[0].strip() if lead > 0 else None


def _is_treebank(path: Path) -> bool:
    if has_treebank_suffix(path):
        return True
    if _DOCUMENTATION.fullmatch(path.name) or not path.is_file():
        return False
    head = ""
    try:
        with closing(read_lines(path, HEAD)) as lines:  # type: ignore[type-var]
            while len(head) < HEAD and (line := next(lines, "")):
                head += line
    except StructpredError:
        pass  # it is not text; if it began with trees, reading it will say where
    return title_before_trees(head) is not None
