"""Splits raw text into sentences and words in the way of the treebank a model was trained on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

from structpred import Settings

from ..memo import Memo
from ..sentences import Sentence, directed_quotes
from .abbreviations import Abbreviations
from .boundaries import CLOSERS, LIST_NUMBER, SentenceSplitter
from .words import split_chunk, split_clitics

_JOINER = re.compile(r"(?<=[\w.])([-/\u2010\u2011])(?=[^\W_])")
_LIST_NUMBER = re.compile(LIST_NUMBER)
_LONGEST_CHUNK = 2000  # characters between spaces; anything longer is kept as one token


class Tokenizer(Settings):
    """The habits of a treebank, and the splitting of text that follows them.

    Attributes:
        abbreviations: In lower case and without their last period.
        sentence_starters: Words that have a capital mostly at the start of a sentence.
        splits_at: Which of hyphen and slash become words of their own.
        bound_prefixes: These keep their hyphen all the same, as in "non-profit".
        respells_quotes: Whether double quotes are spelled as in the Penn Treebank.
    """

    abbreviations: tuple[str, ...] = ()
    sentence_starters: tuple[str, ...] = ()
    splits_at: str = ""
    bound_prefixes: tuple[str, ...] = ()
    respells_quotes: bool = False

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Reads the habits off a treebank, given as the words of each of its `sentences`."""
        words = Counter(word for sentence in sentences for word in sentence)
        before: dict[str, Counter[str]] = {mark: Counter() for mark in ".-/"}
        for sentence in sentences:
            for word, following in pairwise(sentence):
                if following in before:
                    before[following][word.lower()] += 1
        joined: dict[str, Counter[str]] = {mark: Counter() for mark in ".-/"}
        for word, count in words.items():
            if word.endswith(".") and word[0].isalpha():
                joined["."][word[:-1].lower()] += count
            elif joiner := _JOINER.search(word.replace("\\/", "/")):
                joined[_plain_mark(joiner)][word[: joiner.start()].lower()] += count
        usually_joined = {mark: joined[mark] - before[mark] for mark in joined}
        splits_at = "".join(m for m in "-/" if before[m].total() > joined[m].total())
        prefixes = usually_joined["-"].items() if "-" in splits_at else ()
        first = Counter(sentence[0] for sentence in sentences)
        starters = {
            word.lower()
            for word, count in first.items()
            if word.istitle() and words[word.lower()] > 1 and count > max(3, 0.7 * words[word])
        }
        # "Cat." may be short for "catalog", but more often it ends a sentence.
        abbreviations = (w for w, n in usually_joined["."].items() if n > 4 * words[w] + 1)
        return cls(
            abbreviations=tuple(sorted(word for word in abbreviations if len(word) > 1)),
            sentence_starters=tuple(sorted(starters)),
            splits_at=splits_at,
            bound_prefixes=tuple(sorted(w for w, lead in prefixes if lead > 1 and w.isalpha())),
            respells_quotes=words["``"] > words['"'] + words["“"],
        )

    @cached_property
    def splitter(self) -> SentenceSplitter:
        """What finds the sentences in a paragraph."""
        return SentenceSplitter(self._abbreviations, self.sentence_starters)

    def sentence(self, text: str, start: int = 0) -> Sentence:
        """The words of `text`, taken as one sentence that begins at character `start`."""
        words = list(chain.from_iterable(map(self._cached_words.__getitem__, text.split())))
        if text.count(".") > words.count("."):
            words = self._with_periods_settled(words)
        if not self.respells_quotes:
            return Sentence(words, text, start)
        return Sentence(list(directed_quotes(words)), text, start, written=words)

    def _with_periods_settled(self, words: list[str]) -> list[str]:
        """Parts words from the periods that, in their context, are not their own."""
        last = len(words) - 1
        while last and not words[last].strip(CLOSERS):
            last -= 1
        settled: list[str] = []
        for place, word in enumerate(words):
            stem = word[:-1]
            has_period = word[-1] == "." and stem[-1:].isalnum()
            keeps_it = (
                has_period
                and place < last
                and (
                    self._abbreviations.includes(stem, words[place + 1])
                    or (not place and _LIST_NUMBER.fullmatch(stem))
                )
            )
            settled += (stem, ".") if has_period and not keeps_it else (word,)
        return settled

    @cached_property
    def _abbreviations(self) -> Abbreviations:
        return Abbreviations(self.abbreviations)

    @cached_property
    def _cached_words(self) -> Memo[list[str]]:
        return Memo(self._words)

    def _words(self, chunk: str) -> list[str]:
        """The words of a run of characters between spaces. A doubtful period stays attached."""
        if len(chunk) > _LONGEST_CHUNK:
            return [chunk]
        words = []
        for token, is_word in split_chunk(chunk):
            if not is_word:
                words.append(token)
                continue
            stem = token.removesuffix(".")
            pieces = split_clitics(stem)
            if not stem.isalnum():
                pieces = [part for piece in pieces for part in self._split_joined(piece)]
            *parts, last = pieces
            if stem == token:
                words += *parts, last
            elif self._abbreviations.may_include(last) or _LIST_NUMBER.fullmatch(last):
                words += *parts, f"{last}."
            else:
                words += *parts, last, "."
        return words

    def _split_joined(self, word: str) -> Iterator[str]:
        start = 0
        for joiner in _JOINER.finditer(word):
            left, mark, right = (
                word[start : joiner.start()],
                _plain_mark(joiner),
                word[joiner.end()],
            )
            is_bound = mark == "-" and left.lower() in (*self.bound_prefixes, "e")
            is_fraction = mark == "/" and left[-1].isdigit() and right.isdigit()
            if mark in self.splits_at and not is_bound and not is_fraction:
                yield from (left, joiner[0])
                start = joiner.end()
        yield word[start:]


def _plain_mark(joiner: re.Match[str]) -> str:
    return "/" if joiner[0] == "/" else "-"
