"""Which periods belong to the word before them."""

import re
from collections.abc import Iterable


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# All of these are so common in English that a small treebank's lack of them should not matter.
NEVER_LAST = _words(
    "mr mrs ms messrs dr prof gen gov sen rep rev capt lt col sgt e.g i.e cf vs v p.s n.b"
)
_ALWAYS = NEVER_LAST | _words(
    "st mt ave blvd jr sr esq ph.d inc corp co ltd bros dept univ al etc approx viz vol pp "
    "feb aug sept oct nov dec assoc ariz calif colo conn fla mich minn okla tenn"
)
# These are also words or names, or often end a sentence, so that what follows them decides.
_BEFORE_NUMBERS = _words("no nos fig figs eq ch art mar sat sun c ca ex ref")
_BEFORE_NO_CAPITAL = _words(
    "oz lb lbs tbsp tsp pt qt ft sq mi min mins hr hrs sec yr yrs wk mo est govt misc incl esp avg "
    "max apt rd tel ext ed eds p para jan apr jun jul sep mon tue tues wed thu thurs fri"
)
# With a capital, these begin a sentence even after an abbreviation.
STARTERS = _words(
    "the a an this that these those i he she it we they you there his her its our their my your "
    "but and so then however if when what who why how where in on at as after yet please"
)
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")


class Abbreviations:
    """The usual abbreviations of English, and those of a treebank.

    Args:
        learned: The treebank's own, in lower case and without the last period.
    """

    def __init__(self, learned: Iterable[str] = ()) -> None:
        self._always = _ALWAYS.union(learned) - _BEFORE_NUMBERS - _BEFORE_NO_CAPITAL

    def may_include(self, word: str) -> bool:
        """Whether `word`, given without its period, is an abbreviation in some context."""
        return self.includes(word, "0")

    def includes(self, word: str, following: str) -> bool:
        """Whether `word`, given without its period, is one when the word `following` is next."""
        key = word.lower()
        if key in self._always or key.rpartition("-")[2] in self._always:
            return True
        if _INITIALS.fullmatch(word) and (len(word) > 1 or word.isupper()):
            return True
        if key in _BEFORE_NUMBERS:  # "No. 5" and "Fig. S2"
            return any(map(str.isdigit, following[:2]))
        return key in _BEFORE_NO_CAPITAL and not following[:1].isupper()
