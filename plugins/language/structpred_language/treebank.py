"""Reads Penn bracket files as they are published."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from structpred import StructpredError
from structpred.files import find_files

from .brackets import Bracketing, Phrase
from .files import read_lines

_SUFFIXES = frozenset({".mrg", ".psd", ".ptb", ".penn", ".parse", ".tree", ".trees"})
_ROOTS = frozenset({"", "TOP", "ROOT"})

# re.ASCII, because a no-break space is part of a word.
_TOKEN = re.compile(
    r"\(\s*+(?P<label>[^\s()]*+)(?:\s++(?P<word>[^\s()]++)\s*+\))?|(?P<close>\))|[^\s()]+", re.ASCII
)
# What treebanks put between trees: the Penn copyright banner, SGML markup and comments.
_REMARK = re.compile(r"(?:\*x\*|[<#;%]|//).*")
_OPENS_WITH_TREE = re.compile(rf"(?:\s|{_REMARK.pattern}\n)*+\([^\s()]*\s*\(\S")
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].*")

_BARE_TRACE = re.compile(r"\*(?:T|ICH|EXP|RNR|PPA|PRO|CL|pro|con|exp|arb|\?)\*|\*(?:\w+\*)?-\d+")
# A bare "*" or "0" may be a real word, so its label decides.
_NULLABLE = re.compile(r"(?:C|(?:WH?)?(?:N|P|Q|ADJ|ADV)P)(?:[-=].*)?")
# The historical corpora, known by their ID nodes, also mark elided verbs and prepositions so.
_ELIDABLE = re.compile(r"(?:VB|VA|BE|MD|HV|DO)\w?|TO|P")


def read_treebank(paths: Sequence[Path]) -> list[Bracketing]:
    """The trees of files and folders. A folder's other files, such as a README, are skipped."""
    files = [file for file in find_files(paths) if file in paths or is_treebank(file)]
    trees = [tree for file in files for tree in read_trees(file)]
    if not trees:
        raise StructpredError(f"there are no bracketed trees in {', '.join(map(str, paths))}")
    return trees


def read_trees(path: Path) -> Iterator[Bracketing]:
    return parse_brackets("".join(read_lines(path)), str(path))


def is_treebank(path: Path) -> bool:
    """Whether a file's name or its first tree says so."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_OPENS_WITH_TREE.match(file.read(4096)))


def parse_brackets(text: str, name: str = "<text>") -> Iterator[Bracketing]:
    """The trees in a text, without traces, function tags or editors' notes.

    Trees that are left with no words are skipped. Errors cite `name` and the line.
    """
    position, line, counted = 0, 1, 0
    historical = "(ID " in text
    while token := _TOKEN.search(text, position):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        if token["label"] is not None:
            tree, position = _read_tree(text, counted, name, line, historical)
            if tree.words:
                yield tree
        elif remark := _REMARK.match(text, counted):
            position = remark.end()
        elif token["close"]:
            raise StructpredError(f"{name}, line {line}: a ')' closes no bracket")
        else:
            raise StructpredError(
                f"{name}, line {line}: expected a bracketed tree, found {token[0][:40]!r}"
            )


def _read_tree(
    text: str, start: int, name: str, line: int, historical: bool
) -> tuple[Bracketing, int]:
    """The tree that opens at `start`, and where it ends."""
    words: list[str] = []
    tags: list[str] = []
    phrases: list[Phrase] = []
    opened: list[int] = []  # indices into phrases
    wrappers = 0  # the outermost brackets, which stand for no phrase
    for token in _TOKEN.finditer(text, start):
        label, word, close = token.groups()
        if word is not None:
            is_note = label == "CODE" or (label == "ID" and len(opened) == wrappers)
            if not is_note and not _is_trace(label, word, historical):
                words.append(word)
                tags.append(label)
        elif close:
            index = opened.pop()
            first, _, label = phrases[index]
            if label == "CODE":
                del words[first:], tags[first:]
            if first == len(words):
                del phrases[index:]
            else:
                phrases[index] = (first, len(words), label)
        elif label is None:
            line += text.count("\n", start, token.start())
            raise StructpredError(
                f"{name}, line {line}: the word {token[0][:40]!r} has no tag of its own; "
                "expected (TAG word)"
            )
        else:
            if label in _ROOTS and wrappers == len(phrases) and not words:
                wrappers += 1
            elif not label:
                raise StructpredError(
                    f"{name}, line {line}: this tree lacks a ')' or holds a bracket with no label"
                )
            opened.append(len(phrases))
            phrases.append((len(words), -1, _category(label)))
        if not opened:
            return Bracketing(words, tags, phrases[wrappers:], f"{name}, line {line}"), token.end()
    raise StructpredError(f"{name}, line {line}: this tree lacks a ')'")


def _is_trace(tag: str, word: str, historical: bool) -> bool:
    if tag == "-NONE-":
        return True
    if word in ("*", "0"):
        return bool(_NULLABLE.fullmatch(tag) or (historical and _ELIDABLE.fullmatch(tag)))
    return word[0] == "*" and bool(_BARE_TRACE.fullmatch(word))


@lru_cache(maxsize=4096)
def _category(label: str) -> str:
    """NP-SBJ-1 and NP=2 are both NP."""
    return label if label.startswith("-") else _FUNCTION_TAGS.sub("", label)
