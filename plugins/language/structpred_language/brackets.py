"""A sentence with its tags and phrases, and how it is written in Penn brackets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

ROOT = "TOP"

Phrase: TypeAlias = tuple[int, int, str]
"""The first word, the word after the last, and the label."""

# Any of these would end a token in a bracket file. CRAFT, too, joins with no-break spaces.
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-", **dict.fromkeys(" \t\n\r\f\v", "\xa0")})


def escape(word: str) -> str:
    """The word as a bracket file spells it."""
    return word if word.isalnum() else word.translate(_ESCAPES)


@dataclass(frozen=True)
class Bracketing:
    """An n-ary tree as flat lists. Phrases come in the order in which their brackets open."""

    words: list[str]
    tags: list[str]
    phrases: list[Phrase]
    source: str = field(default="", compare=False)

    def __str__(self) -> str:
        """The tree on one line; a sentence of no words is an empty line."""
        if not self.words:
            return ""
        parts = [f"({t} {escape(w)})" for t, w in zip(self.tags, self.words, strict=True)]
        for start, end, label in reversed(self.phrases):
            parts[start] = f"({label} {parts[start]}"
            parts[end - 1] += ")"
        return f"({ROOT} {' '.join(parts)})"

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
