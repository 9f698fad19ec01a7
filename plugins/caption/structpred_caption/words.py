"""Captions as words, and words as ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Words = tuple[str, ...]
Ids = NDArray[np.int32]

MAX_CAPTION_WORDS = 200
UNKNOWN, END = 0, 1
"""Reserved ids. END also pads sentences, and stands for the words before the first."""

_CLITIC = r"(?:n't|'(?:s|d|m|ll|re|ve))(?!\w)"
_TOKEN = re.compile(
    rf"""
      {_CLITIC} | \w+?(?=n't(?!\w)) | can(?=not\b) | '\d0s | 'n'
    | (?:[a-z]\.){{2,}} | (?:mrs?|ms|dr|st|mt|ft|jr|ave|blvd|inc|co|etc|vs)\.
    | (?:[dlo](?!{_CLITIC})')? \w+ (?: (?: [-/] | (?<=\d)[.,:](?=\d) | \.(?=[a-z]) ) \w+ )*
    | [^\w\s.,:;?!'"`-]
    """,
    re.VERBOSE,
)
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2026", "''\"\"   ")
# The COCO scorers drop all other punctuation but keep brackets, under their treebank names.
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}


def tokenize(caption: str) -> Words:
    """Split a caption as the COCO benchmark does: treebank tokens, lower case, no punctuation."""
    text = unicodedata.normalize("NFC", caption).lower().translate(_PLAIN_PUNCTUATION)
    return tuple([BRACKETS.get(token, token) for token in _TOKEN.findall(text)])


def is_clitic(word: str) -> bool:
    """Whether the word is written without a space before it."""
    return re.fullmatch(_CLITIC, word) is not None


def detokenize(words: Iterable[str]) -> str:
    """`words` as a sentence, with no space before a clitic."""
    return "".join(word if is_clitic(word) else f" {word}" for word in words).lstrip()


class Vocabulary:
    """Words by their ids, after the two reserved ones."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = ["<unknown>", "<end>", *words]
        self._ids = {word: index for index, word in enumerate(words, start=END + 1)}

    @classmethod
    def of_all(cls, sentences: Iterable[Words], first: Sequence[str] = ()) -> "Vocabulary":
        """Every word of the sentences. The `first` keep the ids that they have alone."""
        return cls(list(dict.fromkeys(chain(first, chain.from_iterable(sentences)))))

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, sentences: Sequence[Words]) -> Ids:
        """One row of ids for each sentence, with at least one END after it."""
        lengths = np.array([len(words) for words in sentences], dtype=np.int64)
        ids = np.full((len(sentences), lengths.max(initial=0) + 1), END, dtype=np.int32)
        ids[np.arange(ids.shape[1]) < lengths[:, None]] = [
            self._ids.get(word, UNKNOWN) for words in sentences for word in words
        ]
        return ids

    def presence(self, captions: Sequence[Sequence[Words]]) -> NDArray[np.bool_]:
        """[images, words]: whether any of an image's captions holds the word."""
        present = np.zeros((len(captions), len(self)), np.bool_)
        for row, sentences in zip(present, captions, strict=True):
            row[[self._ids[word] for word in chain(*sentences) if word in self._ids]] = True
        return present

    def decode(self, ids: Ids) -> Words:
        """The words of one row of `ids`."""
        return tuple([self.words[index] for index in ids.tolist() if index != END])
