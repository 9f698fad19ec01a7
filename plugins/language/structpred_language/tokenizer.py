"""Splits raw text into sentences and words in the way of the treebank a model was trained on.

NLTK does the splitting. It is slow to import, so text that leaves it nothing to decide (one
sentence, plain words) does not call it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

from structpred import Settings

from .memo import Memo
from .sentences import Span as Span
from .sentences import directed_quotes as directed_quotes

# Common enough in English text that a small treebank's lack of them should not matter.
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "gen", "gov", "sen", "rep", "rev", "capt"})
_ABBREVIATIONS = _TITLES.union(
    ("st", "mt", "ave", "jr", "sr", "lt", "col", "sgt", "ph.d", "inc", "corp", "co", "ltd", "bros"),
    ("jan", "feb", "aug", "sept", "oct", "nov", "dec", "a.m", "p.m", "u.s", "u.k", "u.n"),
    ("al", "vs", "etc", "e.g", "i.e", "cf", "approx", "vol", "pp"),
)
_BEFORE_NUMBERS = frozenset({"no", "nos", "fig", "figs", "eq", "p", "ch", "sec", "art", "mar"})
_SEEN_IN_LOWER_CASE = 1 << 5  # one of Punkt's orthographic flags
_CLOSERS = "\"'”’»)\\]}"  # noqa: RUF001
_POSSIBLE_BREAK = re.compile(rf"[.?!][{_CLOSERS}]*+\s++\S")
_SURE_END = re.compile(r"\s([^\W\d_]{2,})[.?!]\s*+$")
_LIST_NUMBER = re.compile(r"\s*\d{1,3}\.")
_FINAL_PERIOD = re.compile(rf"(?<!\.)\.(?=[{_CLOSERS}\s]*+$)")
_CHUNK = re.compile(r"[^\s\u200b\ufeff]+")
_PLAIN = re.compile(r"(?!cannot|gimme|gonna|gotta|lemme|wanna)([^\W_]+)([,;:?!]?)", re.IGNORECASE)
# Tokens that NLTK would take apart (addresses, AT&T), respell (quotes) or leave attached.
_WHOLE_TOKEN = re.compile(
    r"((?:https?://|www\.)[^\"<>]*[\w/]|(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"
    r"|\b[A-Z]+&[A-Z]+\b|''|``|[\"…€£¥±×=~\u2012-\u2015。，、！？])"  # noqa: RUF001
)
_JOINER = re.compile(r"(?<=[^\W_])([-/])(?=[^\W_])")
_LONGEST_WORD = 200  # characters; anything longer is kept as one token


class Tokenizer(Settings):
    """The habits of a treebank, and the splitting of text that follows them."""

    abbreviations: tuple[str, ...] = ()
    sentence_starters: tuple[str, ...] = ()
    splits_at: str = ""
    """Which of hyphen and slash become words of their own."""
    bound_prefixes: tuple[str, ...] = ()
    """These keep their hyphen all the same, as in "non-profit"."""
    respells_quotes: bool = False

    @classmethod
    def learn(cls, sentences: Sequence[Sequence[str]]) -> Self:
        """Read the habits off a treebank's sentences."""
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
                joined[joiner[0]][word[: joiner.start()].lower()] += count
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

    def surely_ends(self, line: str) -> bool:
        """Whether a sentence ends with this line, whatever follows."""
        last = _SURE_END.search(line[-50:])
        word = last[1].lower() if last else ""
        return bool(word) and word not in self._all_abbreviations and word not in _BEFORE_NUMBERS

    def sentence_spans(self, paragraph: str) -> list[Span]:
        """Where each sentence starts and ends."""
        if not _POSSIBLE_BREAK.search(paragraph):
            return [(0, len(paragraph))] if paragraph.strip() else []
        spans: list[Span] = []
        for start, end in self._punkt.span_tokenize(paragraph):
            # Punkt also breaks in '"Why?" she asked' and in "1. Open the door".
            if spans and (
                (paragraph[spans[-1][1] - 1] in _CLOSERS and paragraph[start].islower())
                or _LIST_NUMBER.fullmatch(paragraph, *spans[-1])
            ):
                start = spans.pop()[0]
            spans.append((start, end))
        return spans

    def split(self, sentence: str) -> tuple[list[str], list[Span]]:
        """The words of one sentence, and where each starts and ends."""
        spans: list[Span] = []
        period = _FINAL_PERIOD.search(sentence)
        limits = (0, *period.span(), len(sentence)) if period else (0, len(sentence))
        word_lengths = self._cached_word_lengths
        for first, last in pairwise(limits):
            for chunk in _CHUNK.finditer(sentence, first, last):
                lengths = word_lengths[chunk[0]]
                if len(lengths) == 1:
                    spans.append(chunk.span())
                else:
                    spans += pairwise(accumulate(lengths, initial=chunk.start()))
        words = [sentence[start:end] for start, end in spans]
        return list(directed_quotes(words)) if self.respells_quotes else words, spans

    @cached_property
    def _cached_word_lengths(self) -> Memo[list[int]]:
        return Memo(self._word_lengths)

    def _word_lengths(self, chunk: str) -> list[int]:
        """How a run of characters between spaces divides into words."""
        if len(chunk) == 1 or len(chunk) > _LONGEST_WORD:
            return [len(chunk)]
        words: list[str] = []
        for index, piece in enumerate(_WHOLE_TOKEN.split(chunk)):
            if index % 2:
                words.append(piece)
            elif plain := _PLAIN.fullmatch(piece):
                words += plain.groups()
            elif piece:
                words += self._split_joined(_nltk_words(piece))
        return [len(word) for word in words if word]

    def _split_joined(self, words: Iterable[str]) -> Iterator[str]:
        for word in words:
            start = 0
            for joiner in _JOINER.finditer(word):
                left, mark, right = word[start : joiner.start()], joiner[0], word[joiner.end()]
                is_bound = mark == "-" and left.lower() in self.bound_prefixes
                is_fraction = mark == "/" and left[-1].isdigit() and right.isdigit()
                if mark in self.splits_at and not is_bound and not is_fraction:
                    yield from (left, mark)
                    start = joiner.end()
            yield word[start:]

    @cached_property
    def _all_abbreviations(self) -> frozenset[str]:
        return _ABBREVIATIONS.union(self.abbreviations)

    @cached_property
    def _punkt(self) -> Any:
        from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

        parameters = PunktParameters()
        parameters.abbrev_types = self._all_abbreviations
        parameters.collocations = {(word, "##number##") for word in _BEFORE_NUMBERS}
        for word in self.sentence_starters:
            parameters.add_ortho_context(word, _SEEN_IN_LOWER_CASE)
            parameters.collocations |= {(title, word) for title in _TITLES}  # "Mr. Black"
        return PunktSentenceTokenizer(parameters)


def _nltk_words(piece: str) -> list[str]:
    from nltk.tokenize.destructive import NLTKWordTokenizer

    # NLTK knows clitics by the straight apostrophe, and would take a period at the very end
    # for the sentence's own.
    straight = piece.replace("\u2019", "'")
    words: list[str] = NLTKWordTokenizer().tokenize(f"{straight} x")
    return words[:-1]
