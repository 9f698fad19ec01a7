"""What a model sees of a word: one spelling for each treebank's variants, and its parts."""

import re
import unicodedata

_BRACKETS = {"LRB": "(", "RRB": ")", "LSB": "[", "RSB": "]", "LCB": "{", "RCB": "}"}
_ESCAPE = re.compile(rf"-({'|'.join(_BRACKETS)})-|\\([/*])")
_TYPOGRAPHY = str.maketrans(
    {"\u2019": "'", "\u2018": "`", "\u2014": "--", "…": "...", "\xa0": " ", "\xad": None}
)
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u02bc\xb4", "'")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("\u200c\u200d\u2060\ufe0f", "")
    | {"„": "``", "«": "``", "»": "''"}
)
_DIGIT = re.compile(r"\d")
_REPEATS = re.compile(r"(.)\1\1+")


def plain(word: str) -> str:
    """The word without a treebank's escapes or a typesetter's variants."""
    if word.isascii() and word.isalnum():
        return word
    word = _ESCAPE.sub(lambda match: _BRACKETS.get(match[1]) or match[2], word)
    return unicodedata.normalize("NFC", word).translate(_TYPOGRAPHY)


def without_lookalikes(word: str) -> str:
    """The word with the common apostrophe, hyphen and quotes, and without invisible joiners."""
    return word.translate(_LOOKALIKES) or word


def folded(word: str) -> str:
    """The word in lower case, with every digit a zero."""
    return _DIGIT.sub("0", plain(word).lower())


def shape(word: str) -> str:
    """The kinds of its characters: "McGraw-Hill" is "XxXxx-Xxx", and "1989" is "00"."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c
        for c in plain(word)
    )
    return _REPEATS.sub(r"\1\1", "".join(kinds))[:8]
