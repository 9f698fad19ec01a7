"""Tells text, treebanks and CoNLL-U apart, and reads the sentences of each, from files or pipes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TextIO, TypeAlias

import structpred as sp
from structpred.files import find_files, read_lines, stream_lines

from .. import treebank
from ..sentences import from_tokens
from .conllu import looks_like_conllu, read_conllu
from .lines import BLOCK, line_by_line, lines_of, running_text, tokenized
from .tokenizer import Tokenizer

InputFormat: TypeAlias = Literal["auto", "text", "treebank", "conllu"]

_SENTENCE_END = re.compile(r"[.?!]\W*$", re.MULTILINE)
_COMMENTS = re.compile(rf"(?:\s|{treebank.REMARK}\n)*+")


@dataclass(frozen=True)
class SentenceReader:
    """Reads the inputs of a command.

    Attributes:
        sources: The inputs, and whether their text has a sentence on each line.
        tokenizer: For raw text.
        conventions: For treebanks.
        input_format: What files and pipes hold. With "auto", their name or first lines say.
    """

    sources: sp.Sources
    tokenizer: Tokenizer
    conventions: treebank.Conventions
    input_format: InputFormat = "auto"

    def __iter__(self) -> Iterator[sp.Item]:
        """An item for each sentence. Among several files, an unreadable one gives its error."""
        files = find_files(self.sources.paths)
        for text in self.sources.texts:
            chosen = "text" if self.input_format == "auto" else self.input_format
            yield from self._read(lines_of(text), "--text", chosen)
        for path in files:
            try:
                yield from self._read_file(path)
            except (sp.StructpredError, OSError) as error:
                if len(files) == 1:
                    raise
                yield sp.Item(sp.StructpredError(str(error)), str(path))
        if self.sources.stdin is not None:
            yield from self._read_stream(self.sources.stdin, "standard input", self.input_format)

    @property
    def _by_line(self) -> bool:
        return self.sources.tokenized or self.sources.lines

    @property
    def _line_limit(self) -> int:
        """Running text may be one endless line, so it is read in pieces."""
        return -1 if self._by_line else BLOCK

    def _read_file(self, path: Path) -> Iterator[sp.Item]:
        chosen = self.input_format
        if chosen == "auto" and treebank.has_treebank_suffix(path):
            chosen = "treebank"
        elif chosen == "auto" and path.name.lower().removesuffix(".gz").endswith(".conllu"):
            chosen = "conllu"
        if path.is_file():
            yield from self._read(read_lines(path, self._line_limit), str(path), chosen)
        else:
            with path.open(encoding="utf-8-sig") as pipe:
                yield from self._read_stream(pipe, str(path), chosen)

    def _read_stream(self, stream: TextIO, name: str, chosen: InputFormat) -> Iterator[sp.Item]:
        # The writer may wait for an answer, so only the lines that have arrived can be looked at.
        buffer: Any = None if stream.seekable() and not stream.isatty() else stream.buffer
        arrived = buffer and buffer.peek().count(b"\n")
        return self._read(stream_lines(stream, name, self._line_limit), name, chosen, arrived)

    def _read(
        self, lines: Iterable[str], name: str, chosen: InputFormat, arrived: int | None = None
    ) -> Iterator[sp.Item]:
        if chosen == "auto":
            rest = iter(lines)
            first = self._first_lines(rest, arrived)
            chosen, lines = self._format_of("".join(first), name), chain(first, rest)
        if chosen == "conllu":
            return read_conllu(lines, name)
        if chosen == "treebank":
            trees = treebank.parse_brackets("".join(lines), name, self.conventions)
            return (sp.Item(from_tokens(tree.words), tree.source) for tree in trees)
        if self._by_line:
            split = tokenized if self.sources.tokenized else self.tokenizer.sentence
            return line_by_line(lines, name, split)
        return running_text(lines, name, self.tokenizer)

    def _first_lines(self, lines: Iterator[str], arrived: int | None) -> list[str]:
        first, size = [], 0
        for line in lines:
            first.append(line)
            size += len(line)
            must_wait = arrived is not None and len(first) >= arrived
            if size >= treebank.HEAD or (
                must_wait and (self._by_line or not _is_undecided("".join(first)))
            ):
                break
        return first

    def _format_of(self, head: str, name: str) -> InputFormat:
        if looks_like_conllu(head):
            return "conllu"
        title = treebank.title_before_trees(head)
        if title and (self._by_line or _SENTENCE_END.search(title)):
            raise sp.StructpredError(
                f"{name} may be trees under a title, or text that ends in brackets: "
                "set input_format=treebank or input_format=text"
            )
        return "text" if title is None else "treebank"


def _is_undecided(head: str) -> bool:
    """Whether there are only comments so far, or a bracket that is still open."""
    rest = _COMMENTS.sub("", head, count=1)
    return not rest or (rest[0] == "(" and rest.count("(") > rest.count(")"))
