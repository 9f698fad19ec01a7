"""Sentences to parse, streamed from raw or tokenized text."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from structpred import Item, StructpredError

Span: TypeAlias = tuple[int, int]

_TOKEN = re.compile(r"\S+", re.ASCII)  # a no-break space is part of a token
BLOCK = 1 << 16  # characters of one paragraph that are held at a time


@dataclass(frozen=True)
class Sentence:
    """Words, and where they stand in the input."""

    words: list[str]
    text: str
    start: int = 0
    """Characters of the input before `text`."""
    spans: list[Span] | None = None
    """Each word's place in `text`; None if white space alone separates the words."""

    @cached_property
    def offsets(self) -> list[Span]:
        """Each word's first character in the input, and the character after its last."""
        spans = self.spans
        if spans is None:
            spans, end = [], 0
            for word in self.words:
                first = self.text.index(word, end)
                end = first + len(word)
                spans.append((first, end))
        return [(self.start + first, self.start + end) for first, end in spans]


def from_tokens(tokens: Sequence[str]) -> Sentence:
    """A sentence of words that are already split."""
    words = list(tokens) if isinstance(tokens, Iterable) else [None]
    if not all(isinstance(word, str) and word for word in words):
        raise StructpredError(
            f"a sentence is a string or a list of strings that are not empty, not {tokens!r:.60}"
        )
    return Sentence(words, " ".join(words))


def directed_quotes(words: Sequence[str]) -> Sequence[str]:
    """Double quotes as the Penn Treebank spells them: `` opens and '' closes."""
    if {'"', "“", "”"}.isdisjoint(words):
        return words
    respelled = list(words)
    is_open = False
    for position, word in enumerate(words):
        if word in ('"', "“", "”"):
            is_open = word == "“" or (word == '"' and not is_open and position < len(words) - 1)
            respelled[position] = "``" if is_open else "''"
    return respelled


def from_text(text: str, tokenizer: Any, start: int = 0) -> Sentence:
    """One sentence of raw text."""
    words, spans = tokenizer.split(text)
    return Sentence(words, text, start, spans)


def lines_of(text: str) -> Iterable[str]:
    """Lines as a file would give them, but with their own endings, so that offsets hold."""
    return io.StringIO(text or "\n", newline="")


def tokenized_lines(lines: Iterable[str], name: str) -> Iterator[Item]:
    """One sentence for each line, an empty one for an empty line."""
    start = 0
    for number, line in enumerate(lines, 1):
        sentence = Sentence(_TOKEN.findall(line), line.rstrip("\r\n"), start)
        yield Item(sentence, f"{name}, line {number}")
        start += len(line)


def running_text(lines: Iterable[str], name: str, tokenizer: Any) -> Iterator[Item]:
    """The sentences of raw text. A blank line ends a sentence; a single line break does not."""
    pending, start, line_number = "", 0, 1
    for piece, ends_sentence in _passages(lines, tokenizer):
        pending += piece
        spans = tokenizer.sentence_spans(pending)
        done = len(pending)
        # The last sentence may go on in the next piece. One longer than a block is past any limit.
        if spans and not ends_sentence and done - spans[-1][0] < 2 * BLOCK:
            done = spans.pop()[0]
        counted = 0
        for first, end in spans:
            first = end - len(pending[first:end].lstrip())
            line_number += pending.count("\n", counted, first)
            counted = first
            sentence = from_text(pending[first:end].rstrip(), tokenizer, start + first)
            if sentence.words:
                yield Item(sentence, f"{name}, line {line_number}")
        line_number += pending.count("\n", counted, done)
        pending, start = pending[done:], start + done


def _passages(lines: Iterable[str], tokenizer: Any) -> Iterator[tuple[str, bool]]:
    """The text in pieces of about a block at most, and whether a sentence ends with each."""
    held, at_margin = "", True
    for line in lines:
        held += line
        is_whole = line.endswith("\n")
        ends = is_whole and ((at_margin and line.isspace()) or tokenizer.surely_ends(line))
        if ends or len(held) >= BLOCK:
            yield held, ends
            held = ""
        at_margin = is_whole
    yield held, True
