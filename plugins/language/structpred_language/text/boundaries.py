"""Finds where the sentences of a paragraph begin and end."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..sentences import Span
from .abbreviations import NEVER_LAST, STARTERS, Abbreviations
from .words import EMOTICON, INVISIBLE

CLOSERS = "\"'\u201d\u2019»)]}*_"
SPACE = rf"[\s{INVISIBLE}]"
LIST_NUMBER = r"(?:\d{1,3}(?:\.\d{1,2})*|[a-z]|[ivx]{2,4})"

_EMOJI = "[\U0001f000-\U0001faff\u2600-\u27bf\u2b50\ufe0f\u200d]"
# What trails a final mark and still belongs to its sentence: quotes, footnotes and smileys.
_POSSIBLE_END = re.compile(
    rf"(?P<marks>[.?!…](?<![.?!…].)[.?!…]*+)"
    rf"(?P<closers>(?:[{re.escape(CLOSERS)}]|[ \xa0]?(?:[\u201d»]|\[\d+\]))*+)"
    rf"(?:[ \xa0]?(?:{_EMOJI}|{EMOTICON}))*+"
    rf"(?=(?:{SPACE}++|(?P<glued>(?<=[a-z][.?!])(?=[A-Z])))(?P<next>\S{{1,40}}))"
)
_LAST_WORD = re.compile(r"[\w./°'\u2019-]*$")
_PRONOUN = re.compile(r"\b[a-z]+ I$")  # and no initial
_FIRST_WORD = re.compile(r"\W*(\w*)(\.?)")
_ONLY_A_LIST_NUMBER = re.compile(rf"{SPACE}*(?:#+ )?{LIST_NUMBER}\.", re.IGNORECASE)
_SPEAKER = re.compile(
    r"\s+(?:[A-Z]\S* ){1,3}(?:said|says|asked|asks|cried|shouted|replied|whispered)(?:[.,]| \w+ly)"
)
_SURE_END = re.compile(r"\s([^\W\d_]{2,})[.?!]\s*+$")
_BULLET = r"[-*+•◦▪‣·\u2013]"
_LIST_ITEM = re.compile(
    rf"^[ \t]*+(?:(?P<heading>#+ .*)|(?:{_BULLET}|(?P<number>\(?{LIST_NUMBER}[.)]))[ \t\xa0])",
    re.MULTILINE | re.IGNORECASE,
)
_TRIMMED = re.compile(rf"[^\s{INVISIBLE}](?:.*[^\s{INVISIBLE}])?", re.DOTALL)


class SentenceSplitter:
    """Rules for English, and what a treebank adds to them.

    Args:
        abbreviations: Words whose period need not end a sentence.
        starters: Lower-case words that, with a capital, begin a sentence even after one of those.
    """

    def __init__(self, abbreviations: Abbreviations, starters: Iterable[str] = ()) -> None:
        self._abbreviations, self._starters = abbreviations, STARTERS.union(starters)

    def spans(self, paragraph: str) -> list[Span]:
        """Each sentence's first character and the one after its last, without white space."""
        cuts = [0]
        for start, end in pairwise([0, *_list_breaks(paragraph), len(paragraph)]):
            for mark in _POSSIBLE_END.finditer(paragraph, start, end):
                if self._ends_sentence(mark, cuts[-1]):
                    cuts.append(mark.end())
            cuts.append(end)
        found = (_TRIMMED.search(paragraph, start, end) for start, end in pairwise(cuts))
        return [sentence.span() for sentence in found if sentence]

    def surely_ends(self, line: str) -> bool:
        """Whether a sentence ends with this line, whatever follows."""
        last = _SURE_END.search(line[-50:])
        return last is not None and not self._abbreviations.may_include(last[1])

    def _ends_sentence(self, mark: re.Match[str], start: int) -> bool:
        text, marks, following = mark.string, mark["marks"], mark["next"]
        if following[0] in ".,;:?!)]" and not re.match(r"\.\.\.|\.\w", following):
            return False
        if mark["glued"] is not None and following.rstrip(",").lower() not in self._starters:
            return False  # "It was late.The shop" has lost a space, and "System.Out" has not
        if mark["closers"] and (following[0].islower() or _SPEAKER.match(text, mark.end())):
            return False  # "Why?" she asked.
        if _ONLY_A_LIST_NUMBER.fullmatch(text, start, mark.end()):
            return False
        before = text[max(start, mark.start() - 30) : mark.start()]
        word = _last_word(before)
        if "?" in marks or "!" in marks:
            return not (marks == "!" and word.istitle() and following[0].islower())  # Yahoo! is
        first, period = _FIRST_WORD.match(following).groups()  # type: ignore[union-attr]
        if marks != "." or before.endswith(". "):  # an ellipsis
            return first[:1].isupper() and first.lower() in self._starters and first != "I"
        if not self._abbreviations.includes(word, following):
            return not (word[-1:].isdigit() and following[0].islower() and text[start].isupper())
        if mark["closers"].strip(")]") or _PRONOUN.search(before):
            return True
        is_initial = len(first) == 1 and period
        starts = first.istitle() and first.lower() in self._starters and not is_initial
        return starts and word.lower() not in NEVER_LAST


def _last_word(text: str) -> str:
    word = text.rpartition(" ")[2]
    return word if word.isalpha() else _LAST_WORD.search(word)[0].lstrip("'.-")  # type: ignore[index]


def _list_breaks(paragraph: str) -> Iterator[int]:
    """Where list items and headings begin, and where headings end."""
    if "\n" not in paragraph[:-1]:
        return
    in_list = False
    for item in _LIST_ITEM.finditer(paragraph):
        # A wrapped line of prose may begin with "12." or "J." too.
        number, before = item["number"], paragraph[max(item.start() - 5, 0) : item.start()].strip()
        is_first = not number or number.strip("(.)") in ("1", "a", "i") or before[-1:] in ("", ":")
        if is_first or in_list:
            yield from item.span() if item["heading"] else [item.start()]
            in_list = True
