"""Reads word vectors in the text formats of GloVe, word2vec and fastText."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from structpred import StructpredError

_ENTRY = re.compile(r"\s*(\S+)(.*)", re.ASCII)  # a no-break space is part of a word
_HEADER = re.compile(r"\s*\d+\s+\d+\s*")
_LARGEST = float(np.finfo(np.float16).max)


def read_vectors(
    lines: Iterable[str], name: str, key: Callable[[str], str], needed: Container[str], extra: int
) -> dict[str, NDArray[np.float16]]:
    """The vectors of the `needed` words and of the file's first `extra` words, by `key(word)`.

    These files list common words first, so the first word with a given key wins.
    """
    vectors: dict[str, NDArray[np.float16]] = {}
    width = 0
    for number, word, values in _entries(lines):
        word = key(word)
        if word in vectors or (len(vectors) >= extra and word not in needed):
            continue
        fields = values.split()
        width = width or len(fields)
        if len(fields) > width and not _is_number(fields[0]):
            continue  # the entry is a phrase, as a few of GloVe's are
        try:
            vector = np.array(fields, dtype=np.float64)
        except ValueError:
            vector = np.empty(0)
        if len(vector) != width or not width or not (np.abs(vector) <= _LARGEST).all():
            raise StructpredError(
                f"{name}, line {number}: expected a word and {width or 'some'} finite numbers, "
                "separated by spaces"
            )
        vectors[word] = vector.astype(np.float16)
    if not any(word in needed for word in vectors):
        raise StructpredError(f"{name} has a vector for none of the treebank's words")
    return vectors


def _entries(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """Each line's number, word and the rest, without blank lines and word2vec's header."""
    is_first = True
    for number, line in enumerate(lines, 1):
        if entry := _ENTRY.match(line):
            if not (is_first and _HEADER.fullmatch(line)):
                yield number, entry[1], entry[2]
            is_first = False


def _is_number(text: str) -> bool:
    return text.lstrip("+-.")[:1].isdigit()
