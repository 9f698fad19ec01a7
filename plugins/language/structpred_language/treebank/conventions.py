"""What treebanks write into their trees besides words and categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq

from ..brackets import ROOT, Bracketing

_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].*")
_INDICES = re.compile(r"(?<=[^-=])[-=]\d+(?=[-=]|$)")

_BARE_TRACE = re.compile(
    r"\*(?:T|ICH|EXP|RNR|PPA|NOT|U|PRO|CL|pro|con|exp|arb|\?)\*|\*(?:\w+\*)?-\d+"
)
# A bare "*" or "0" may be a real word, so its label decides.
_NULLABLE = re.compile(r"(?:C|(?:WH?)?(?:N|P|Q|ADJ|ADV)P)(?:[-=].*)?")
# The historical corpora, known by their ID nodes, also mark elided verbs and prepositions so.
_ELIDABLE = re.compile(r"(?:VB|VA|BE|MD|HV|DO)\w?|TO|P")
_USUAL_PHRASES = frozenset({ROOT, "S", "NP", "VP", "PP", "AP", "ADJP", "ADVP"})


@dataclass(frozen=True)
class Conventions:
    """How to read a treebank.

    Attributes:
        function_tags: Whether `NP-SBJ-1` is `NP-SBJ`, and not `NP`.
        lemma_separator: What glues a lemma to each word, as "-" does in `var-vera`.
        tagged: Whether the innermost brackets are tags. By default, each file's trees tell.
    """

    function_tags: bool = False
    lemma_separator: str = ""
    tagged: bool | None = None


USUAL = Conventions()


@lru_cache(maxsize=4096)
def category(label: str) -> str:
    """A label without function tags and indices: NP-SBJ-1 and NP=2 are both NP."""
    return label if label.startswith("-") else _FUNCTION_TAGS.sub("", label)


@lru_cache(maxsize=4096)
def without_indices(label: str) -> str:
    """NP-SBJ-1 is NP-SBJ, and NP=2 is NP."""
    return _INDICES.sub("", label)


def is_trace(tag: str, word: str, historical: bool) -> bool:
    """Whether a leaf stands for no word. `historical` is for the corpora that have ID nodes."""
    if tag == "-NONE-":
        return True
    if word in ("*", "0"):
        return bool(_NULLABLE.fullmatch(tag) or (historical and _ELIDABLE.fullmatch(tag)))
    return word[0] == "*" and bool(_BARE_TRACE.fullmatch(word))


def lack_tags(trees: Sequence[Bracketing]) -> bool:
    """Whether trees were written without tags, so that `(NP cats)` is a phrase.

    Args:
        trees: As first read: a word alone in a bracket has its label as tag, and others have "".
    """
    tags = [tag for tree in trees for tag in tree.tags]
    kinds, phrases = set(tags), {"", *_USUAL_PHRASES}
    if "" not in kinds:
        return phrases.issuperset(map(category, kinds))
    phrases.update(category(label) for tree in trees for _, _, label in tree.phrases)
    return 4 * sum(category(tag) not in phrases for tag in tags) <= len(tags)


def have_lemmas(trees: Sequence[Bracketing], separator: str) -> bool:
    """Whether nearly every word has the separator inside it."""
    sample = [word for tree in trees[:200] for word in tree.words]
    return sum(separator in word[1:-1] for word in sample) > 0.7 * len(sample)


def without_lemma(word: str, separator: str) -> str:
    """The word in `var-vera`. Of several separators, the one between the most alike halves."""
    cuts = [place for place in range(1, len(word) - 1) if word.startswith(separator, place)]

    def likeness(cut: int) -> tuple[int, int]:
        form, lemma = word[:cut].lower(), word[cut + len(separator) :].lower()
        letters = [half.replace(separator, "").lstrip("$") for half in (form, lemma)]
        shared = sum(takewhile(bool, map(eq, *letters)))
        return shared, -abs(form.count(separator) - lemma.count(separator))

    return word[: max(cuts, key=likeness)] if cuts else word
