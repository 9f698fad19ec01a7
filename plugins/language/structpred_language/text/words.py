"""Splits what stands between two spaces into words, as English treebanks do.

The rules are our own because importing NLTK takes longer than all the rest of a short command.
"""

import re
from functools import cache
from typing import Any

INVISIBLE = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
"""Controls and typesetters' marks, as the inside of a character class. They make no word."""

EMOTICON = r"(?:[:;=][-']?(?:\)+|\(+|[DPpO/|])|</?3|\^_*\^|-_+-)(?![\w/])"

_APOSTROPHE = "['\u2019\u02bc\xb4`]"
_LETTERS = r"[\p{L}\p{N}\p{M}]++"
_IN_ADDRESS = rf"[^\"<>()\[\]“”«»…\u2014\p{{Extended_Pictographic}}{INVISIBLE}]"
_KEPT_WHOLE = [
    # Addresses. Brackets are part of one only in pairs, and closing punctuation never.
    rf"(?:[a-z]{{2,8}}://|www\.|[\w.-]+\.(?:com|org|net|edu|gov|io)/|\b[A-Z]:\\|(?<![^(\"])[~.]?/(?=\w))"
    rf"(?:{_IN_ADDRESS}*(?:[\w/=]|\(\w+\)))+",
    r"\w[\w.+-]*+@[\w-]+(?:\.[\w-]+)+",
    r"(?<!\w)(?:@|#(?=\p{L}))\w+",
    rf"(?:^|(?<=[\p{{Ll}}.!?])(?=[:;]-?[()]+$)){EMOTICON}",
    r"[A-Z]+&[A-Z]+\b|&#?\w+;|[A-Z]{1,3}\$|[A-Z](?:\+\+|#)(?!\w)|°[CF]\b|\bw/o?(?!\w)",  # AT&T, C++
    rf"{_APOSTROPHE}(?i:s|d|m|ll|re|ve|em|til|cause|\d\ds?|n{_APOSTROPHE}?)(?![\w']|\.\d)",
    r"''|``|\.{2,}|-{2,}|\*+|_{2,}|={2,}|#+|[\ud800-\udfff]",
]
# Within a word: a mark between letters, a comma or colon between digits, an invisible hyphen.
_JOINT = rf"\.-|[-\u2010\u2011./\\_+^·]|{_APOSTROPHE}|(?<=\d)[,:](?=\d)|[\xad\u200c\u200d\u2060]+"
_WORD = (
    rf"(?:(?<![\w.)%])[-+\u2212.](?=\d))?{_LETTERS}(?:(?:{_JOINT}){_LETTERS})*+"
    r"(?:\.(?!\.)|(?<=\.\p{L})\.(?!\.\.)|-$)?"
)
_CLITIC = re.compile(rf"(?<=\w)(?:n{_APOSTROPHE}t|{_APOSTROPHE}(?:s|d|m|ll|re|ve))$", re.I)
_FUSED = dict.fromkeys(["cannot", "gimme", "gonna", "gotta", "lemme", "wanna"], 3)


def split_chunk(chunk: str) -> list[tuple[str, bool]]:
    """The tokens of a run of characters without spaces.

    Returns:
        Each token, and whether it is an ordinary word. Such a word still has its hyphens, its
        clitics and a period that follows it.
    """
    if chunk.isalnum():
        return [(chunk, True)]
    if chunk[:-1].isalpha() and chunk[-1] in ".,;:?!":  # these need not wait for the pattern
        return [(chunk, True)] if chunk[-1] == "." else [(chunk[:-1], True), (chunk[-1], False)]
    tokens = _token_pattern().finditer(chunk)
    return [(token[0], token.lastgroup == "word") for token in tokens]


def split_clitics(word: str) -> list[str]:
    """Makes three words of "shouldn't've", and two of "cannot"."""
    if cut := _FUSED.get(word.lower()):
        return [word[:cut], word[cut:]]
    clitics: list[str] = []
    while not word.isalnum() and (clitic := _CLITIC.search(word)):
        clitics.insert(0, clitic[0])
        word = word[: clitic.start()]
    return [word, *clitics]


@cache
def _token_pattern() -> Any:
    import regex  # unlike `re`, it knows combining marks and the emoji that make one picture

    other = rf"(?![{INVISIBLE}])\X(?<![\u200c\u200d])|[^{INVISIBLE}]"
    return regex.compile("|".join([*_KEPT_WHOLE, f"(?P<word>{_WORD})", other]))
