"""Sentences from lines of text, streamed: running text, or a sentence on each line."""

import io
import re
from collections.abc import Callable, Iterable, Iterator

from structpred import Item

from ..sentences import Sentence
from .boundaries import SPACE, SentenceSplitter
from .tokenizer import Tokenizer

BLOCK = 1 << 16
"""The number of characters of one paragraph that are held at a time."""

_BLANK = re.compile(f"{SPACE}*")
_LINE_END = ("\n", "\r")
# Between two parts of a token, a no-break space is the only way to write a space.
_TOKEN = re.compile(r"[^\s\u200b\ufeff\x1a]+(?:[\xa0\u2007\u202f]+[^\s\u200b\ufeff]+)*")


def lines_of(text: str) -> Iterable[str]:
    """Lines as a file would give them, but with their own endings, so that offsets hold."""
    return io.StringIO(text or "\n", newline="")


def tokenized(line: str, start: int = 0) -> Sentence:
    """A line of tokens with spaces between them, which begins at character `start`."""
    is_plain = line.isascii() and line.isprintable()
    return Sentence(line.split() if is_plain else _TOKEN.findall(line), line, start)


def line_by_line(
    lines: Iterable[str], name: str, split: Callable[[str, int], Sentence]
) -> Iterator[Item]:
    """One sentence for each line, and an empty one for an empty line.

    Args:
        lines: With their endings.
        name: Of their source, for messages.
        split: Makes a sentence of a line and its offset: `tokenized`, or `Tokenizer.sentence`.
    """
    start = 0
    for number, line in enumerate(lines, 1):
        yield Item(split(line.rstrip("\r\n"), start), f"{name}, line {number}")
        start += len(line)


def running_text(lines: Iterable[str], name: str, tokenizer: Tokenizer) -> Iterator[Item]:
    """The sentences of raw text. A blank line ends a sentence; a single line break does not.

    Args:
        lines: With their endings. A long line may come in pieces.
        name: Of their source, for messages.
        tokenizer: Finds the sentences and their words.
    """
    splitter = tokenizer.splitter
    pending, start, line_number = "", 0, 1
    for piece, ends_sentence in _passages(lines, splitter):
        pending += piece
        spans = splitter.spans(pending)
        done = len(pending)
        # The last sentence may go on in the next piece, and whether the one before it ends may
        # hang on half a word. A sentence longer than a block is past any limit.
        for _ in range(2):
            if spans and not ends_sentence and len(pending) - spans[-1][0] < 2 * BLOCK:
                done = spans.pop()[0]
        counted = 0
        for first, end in spans:
            line_number += pending.count("\n", counted, first)
            counted = first
            sentence = tokenizer.sentence(pending[first:end], start + first)
            yield Item(sentence, f"{name}, line {line_number}")
        line_number += pending.count("\n", counted, done)
        pending, start = pending[done:], start + done


def _passages(lines: Iterable[str], splitter: SentenceSplitter) -> Iterator[tuple[str, bool]]:
    """The text in pieces of about a block at most, and whether a sentence ends with each."""
    held, at_margin = "", True
    for line in lines:
        held += line
        is_whole = line.endswith(_LINE_END)
        is_blank = at_margin and _BLANK.fullmatch(line) is not None
        ends = is_whole and (is_blank or splitter.surely_ends(line))
        if ends or len(held) >= BLOCK:
            yield held, ends
            held = ""
        at_margin = is_whole
    yield held, True
