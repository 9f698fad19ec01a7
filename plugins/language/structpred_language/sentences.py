"""A sentence to parse: its words, where they stand in the input, and any tags given with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from structpred import StructpredError

Span: TypeAlias = tuple[int, int]
"""A first place and the one after the last, in characters or in words."""

Token: TypeAlias = str | tuple[str, str | None]
"""A word, or a word and its tag."""

_DOUBLE_QUOTES = frozenset('"“”')


@dataclass
class Sentence:
    """Words, and where they stand in the input.

    Attributes:
        words: As the parser sees and prints them.
        text: The sentence as it was written.
        start: The number of characters of the input before `text`.
        spans: Each word's place in `text`. By default the words are looked for there, in turn.
        written: The words as `text` spells them, where that may differ.
        tags: A tag for each word, to keep in place of the parser's; "" where none is given.
    """

    words: list[str]
    text: str
    start: int = 0
    spans: list[Span] | None = None
    written: list[str] | None = None
    tags: list[str] | None = None

    @property
    def fingerprint(self) -> tuple[str, ...]:
        """What repeats of a sentence share, by which splits of the data keep them together."""
        return tuple(self.words)

    @cached_property
    def offsets(self) -> list[Span]:
        """Each word's first character in the input, and the character after its last."""
        start = self.start
        if self.spans is not None:
            return [(start + first, start + end) for first, end in self.spans]
        offsets, end, find = [], 0, self.text.index
        for word in self.written or self.words:
            first = find(word, end)
            end = first + len(word)
            offsets.append((start + first, start + end))
        return offsets


def from_tokens(tokens: Iterable[Token]) -> Sentence:
    """A sentence of words that are already split, each alone or as a `(word, tag)` pair."""
    words: list[Any] = list(tokens) if isinstance(tokens, Iterable) else [None]
    try:
        if "" not in words:
            return Sentence(words, " ".join(words))
    except (TypeError, ValueError):
        pass  # there are pairs among them, or worse
    words, tags = map(list, zip(*map(_word_and_tag, words), strict=True))
    return Sentence(words, " ".join(words), tags=tags)


def directed_quotes(words: Sequence[str]) -> Sequence[str]:
    """Double quotes as the Penn Treebank spells them: `` opens and '' closes."""
    if _DOUBLE_QUOTES.isdisjoint(words):
        return words
    respelled = list(words)
    is_open = False
    for position, word in enumerate(words):
        if word in _DOUBLE_QUOTES:
            is_open = word == "“" or (word == '"' and not is_open and position < len(words) - 1)
            respelled[position] = "``" if is_open else "''"
    return respelled


def _word_and_tag(token: Any) -> tuple[str, str]:
    match token:
        case str() if token:
            return token, ""
        case [str(word), str() | None as tag] if word:
            return word, tag or ""
    raise StructpredError(
        "a sentence is a string, or a list of words or of (word, tag) pairs: "
        f"{token!r:.60} is no word"
    )
