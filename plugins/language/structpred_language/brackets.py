"""A sentence with its tags and phrases, and how it is written in Penn brackets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

ROOT = "TOP"
NO_BREAK_SPACE = "\xa0"

Phrase: TypeAlias = tuple[int, int, str]
"""The first word, the word after the last, and the label."""

# Any of these would end a token in a bracket file. CRAFT, too, joins with no-break spaces.
_ENDS_TOKEN = re.compile(r"[()\s]")
_ESCAPES = {"(": "-LRB-", ")": "-RRB-"}


def escape(word: str) -> str:
    """The word as a bracket file spells it."""
    return _ENDS_TOKEN.sub(lambda match: _ESCAPES.get(match[0], NO_BREAK_SPACE), word)


def leaves(words: Sequence[str], tags: Sequence[str]) -> list[str]:
    """Each word in the bracket of its tag, or alone where the tag is ""."""
    everything = "".join(words) + "".join(tags)
    if "\\" in everything or _ENDS_TOKEN.search(everything):
        # NLTK takes a bracket that directly follows a backslash for a part of the word.
        words = [escape(word) + " " * word.endswith("\\") for word in words]
        tags = list(map(escape, tags))
    return [f"({tag} {word})" if tag else word for tag, word in zip(tags, words, strict=True)]


@dataclass(frozen=True)
class Bracketing:
    """An n-ary tree as flat lists. `str` gives it on one line, under a TOP node.

    Attributes:
        words: Those of the sentence.
        tags: One for each word; "" where there is none.
        phrases: In the order in which their brackets open.
        source: The file and line that the tree was read from.
    """

    words: list[str]
    tags: list[str]
    phrases: list[Phrase]
    source: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"({ROOT} {self.without_root()})" if self.words else ""

    def without_root(self) -> str:
        """The brackets of all that stands below TOP."""
        parts = leaves(self.words, self.tags)
        for start, end, label in reversed(self.phrases):
            parts[start] = f"({label} {parts[start]}"
            parts[end - 1] += ")"
        return " ".join(parts)

    def walk(self) -> Iterator[tuple[int, Phrase, bool]]:
        """Each node below the root, parents first: its depth, its span, and whether it is a tag."""
        open_ends: list[int] = []
        upcoming = list(reversed(self.phrases))
        for position, tag in enumerate(self.tags):
            while open_ends and open_ends[-1] <= position:
                open_ends.pop()
            while upcoming and upcoming[-1][0] == position:
                phrase = upcoming.pop()
                open_ends.append(phrase[1])
                yield len(open_ends), phrase, False
            yield len(open_ends) + 1, (position, position + 1, tag), True
