"""Reads bracketed trees from text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from structpred import StructpredError, warn

from ..brackets import NO_BREAK_SPACE, Bracketing, Phrase
from .conventions import (
    USUAL,
    Conventions,
    category,
    have_lemmas,
    is_trace,
    lack_tags,
    without_indices,
    without_lemma,
)

REMARK = r"(?:\*x\*|[<#;%]|//).*"
"""What treebanks put between trees: the Penn copyright banner, SGML markup and comments."""

TITLE_LINE = r"(?:\([^()\n]*\)[ \t]*)*+[^\s()](?:[^()\n]|\([^()\n]*\))*+\n"
"""A line of text that is no part of a tree: its brackets are neither nested nor left open."""


def _tokens(character: str) -> re.Pattern[str]:
    # re.ASCII, because a no-break space is part of a word.
    return re.compile(
        rf"\(\s*+(?P<label>{character}*+)(?:\s++(?P<word>{character}++)\s*+\))?"
        rf"|(?P<close>\))|{character}+",
        re.ASCII,
    )


_PLAIN_TOKENS = _tokens(r"[^\s()]")
_ESCAPED_TOKENS = _tokens(r"(?:\\[()]|[^\s()])")
_ESCAPED_BRACKET = re.compile(r"\\([()])")
_BETWEEN_TREES = re.compile(rf"(?:[\s\ufeff\u200b\x1a]|{REMARK})*+")
_TITLE = re.compile(rf"(?:[\s\ufeff]|{REMARK}|{TITLE_LINE})*+(?=\()")
_NO_BREAK_GAP = re.compile(r"(?<!\xa0)\xa0[\xa0 ]*+(?=\()")
_ROOTS = frozenset({"", "TOP", "ROOT"})
_ANNOTATIONS = frozenset({"lemma", "exp_seg", "exp_abbrev"})  # of a word, in GreynirCorpus
_METADATA = ("ID", "URL", "COMMENT")


def parse_brackets(
    text: str, name: str = "<text>", conventions: Conventions = USUAL
) -> Iterator[Bracketing]:
    """The trees in a text, without traces or editors' notes. Those left with no word are skipped.

    Args:
        text: Trees on one line or on many, after any title.
        name: Of the text. Errors cite it with the line, and so does each tree's `source`.
        conventions: How to read words, tags and labels.
    """
    if NO_BREAK_SPACE in text:  # trees copied from a web page are indented with these
        text = _NO_BREAK_GAP.sub(" ", text if " " in text else text.replace(NO_BREAK_SPACE, " "))
    trees = None
    if _ESCAPED_BRACKET.search(text):
        # In `(SYM \)` the backslash is a word, and only then do the brackets fail to pair up.
        with suppress(StructpredError):
            trees = _Reader(text, name, conventions, _ESCAPED_TOKENS).trees()
    if trees is None:
        trees = _Reader(text, name, conventions, _PLAIN_TOKENS).trees()
    separator = conventions.lemma_separator
    if separator and have_lemmas(trees, separator):
        trees = [replace(t, words=[without_lemma(w, separator) for w in t.words]) for t in trees]
    elif not separator and len(trees) > 1 and have_lemmas(trees, "-"):
        warn("the words seem to have lemmas glued on: to drop those, set lemma_separator=-")
    return iter(trees)


class _Reader:
    """One pass over a text. Its lists hold the tree that is being read."""

    def __init__(
        self, text: str, name: str, conventions: Conventions, tokens: re.Pattern[str]
    ) -> None:
        self.text, self.name, self.tagged, self.tokens = text, name, conventions.tagged, tokens
        self.shorten = without_indices if conventions.function_tags else category
        self.historical = "(ID " in text
        self.words: list[str] = []
        self.tags: list[str] = []  # "" for a word that has no bracket of its own
        self.phrases: list[Phrase] = []
        self.untagged: dict[int, int] = {}  # where in the text such words stand
        self.first_untagged: int | None = None

    def trees(self) -> list[Bracketing]:
        text, trees, line, counted = self.text, [], 1, 0
        start = title.end() if (title := _TITLE.match(text)) else 0
        while (start := _BETWEEN_TREES.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            if text[start] == ")":
                raise self._error(start, "a ')' closes no bracket")
            if text[start] != "(":
                raise self._error(start, f"expected a bracketed tree, found {self._at(start)}")
            line += text.count("\n", counted, start)
            counted, (start, wrappers) = start, self._read_tree(start)
            if self.first_untagged is None and "" in self.tags:
                self.first_untagged = self.untagged[self.tags.index("")]
            if words := self.words:
                if self.tokens is _ESCAPED_TOKENS:
                    words = [_ESCAPED_BRACKET.sub(r"\1", word) for word in words]
                source = f"{self.name}, line {line}"
                trees.append(Bracketing(words, self.tags, self.phrases[wrappers:], source))
        if self.tagged is False or (self.tagged is None and lack_tags(trees)):
            return list(map(self._tags_as_phrases, trees))
        if (place := self.first_untagged) is not None:
            advice = (
                ". Mend the tree; or set tagged=false if these trees have no tags, or tagged=true "
                "if a tag may stand over several words"
            )
            raise self._error(
                place,
                f"the word {self._at(place)} has no tag of its own; expected (TAG word)"
                + advice * (self.tagged is None),
            )
        return trees

    def _read_tree(self, start: int) -> tuple[int, int]:
        """Gives the tree's end, and how many of its outermost brackets stand for no phrase."""
        self.words, self.tags, self.phrases = [], [], []
        words, tags, phrases = self.words, self.tags, self.phrases
        opened: list[int] = []  # indices into phrases
        annotated, wrappers = -1, 0
        for token in self.tokens.finditer(self.text, start):
            label, word, close = token.groups()
            if word is not None:
                if label in _ANNOTATIONS and opened and self._follows_untagged(len(words)):
                    annotated = opened[-1]
                elif label == "CODE" or (label == "ID" and len(opened) == wrappers):
                    pass
                elif not is_trace(label, word, self.historical):
                    words.append(word)
                    tags.append(label)
            elif close:
                index = opened.pop()
                first, _, label = phrases[index]
                if label in _ANNOTATIONS and opened and self._follows_untagged(first):
                    annotated = opened[-1]
                    del words[first:], tags[first:]
                elif label == "CODE" or (label.startswith("META") and self._is_metadata(index)):
                    del words[first:], tags[first:]
                if first == len(words):
                    del phrases[index:]
                elif (self.tagged or annotated == index) and not any(tags[first:]):
                    words[first:], tags[first:] = [NO_BREAK_SPACE.join(words[first:])], [label]
                    annotated = -1
                    del phrases[index:]
                else:
                    phrases[index] = (first, len(words), self.shorten(label))
            elif label is None:
                first, _, parent = phrases[opened[-1]]
                opens_clause = first == len(words) and parent.startswith("SBAR")
                if not is_trace("C" if opens_clause else "", token[0], self.historical):
                    self.untagged[len(words)] = token.start()
                    words.append(token[0])
                    tags.append("")
            else:
                if label in _ROOTS and wrappers == len(phrases) and not words:
                    wrappers += 1
                elif not label:
                    raise self._error(
                        start, "this tree lacks a ')' or holds a bracket with no label"
                    )
                opened.append(len(phrases))
                phrases.append((len(words), -1, label))
            if not opened:
                return token.end(), wrappers
        raise self._error(start, "this tree lacks a ')'")

    def _follows_untagged(self, place: int) -> bool:
        return place > 0 and not self.tags[place - 1]

    def _is_metadata(self, index: int) -> bool:
        """Some treebanks have a phrase META too, which holds real words."""
        first, _, label = self.phrases[index]
        fields = [*self.tags[first:], *(phrase[2] for phrase in self.phrases[index:])]
        return label == "METADATA" or any(field.startswith(_METADATA) for field in fields)

    def _tags_as_phrases(self, tree: Bracketing) -> Bracketing:
        labels = enumerate(tree.tags)
        short = [(at, at + 1, self.shorten(label)) for at, label in labels if label not in _ROOTS]
        phrases = sorted(tree.phrases + short, key=lambda phrase: (phrase[0], -phrase[1]))
        return replace(tree, tags=[""] * len(tree.words), phrases=phrases)

    def _at(self, place: int) -> str:
        return repr(re.split(r"[\s()]", self.text[place : place + 40])[0])

    def _error(self, place: int, problem: str) -> StructpredError:
        line = self.text.count("\n", 0, place) + 1
        return StructpredError(f"{self.name}, line {line}: {problem}")
