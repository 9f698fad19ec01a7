"""Bracket scores, as EVALB counts them with COLLINS.prm."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import structpred as sp

from .brackets import ROOT, Bracketing, Phrase
from .parse import Parse
from .sentences import directed_quotes
from .spelling import plain
from .treebank import category

_DELETED = frozenset({ROOT, ",", ":", "``", "''", "."})
_PUNCTUATION = frozenset(
    [*",:;.?!-\"`'", "``", "''", "--", "...", "“", "”"]
)  # as those tags have it
_EQUAL = {"PRT": "ADVP"}


class BracketScores(sp.Metric):
    """Figures for all sentences, and again for those of at most `length_cutoff` words.

    The gold tags say which words are punctuation, so no sentence is ever dropped. In gold trees
    without tags, the words do.

    Args:
        length_cutoff: The most words, with punctuation, of a sentence that counts as short.
        function_tags: Whether NP-SBJ differs from NP.
    """

    def __init__(self, length_cutoff: int, function_tags: bool = False) -> None:
        self.length_cutoff, self.function_tags = length_cutoff, function_tags

    def count(
        self, predictions: Sequence[Parse | Bracketing], references: Sequence[Bracketing]
    ) -> dict[str, Any]:
        everything: Counter[str] = Counter()
        short: Counter[str] = Counter()
        for prediction, gold in zip(predictions, references, strict=True):
            found = prediction.bracketing() if isinstance(prediction, Parse) else prediction
            counts = _count(found, gold, self.function_tags)
            everything.update(counts)
            if len(gold.words) <= self.length_cutoff:
                short.update(counts)
        return {"all": everything, "short": short}

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        short = _figures(counts["short"]) if counts["short"] else {}
        suffix = f"_up_to_{self.length_cutoff}"
        return _figures(counts["all"]) | {name + suffix: value for name, value in short.items()}


def check_same_sentences(found: Sequence[Bracketing], gold: Sequence[Bracketing]) -> None:
    """Raises an error that names the first tree of `found` whose words are not those of `gold`."""
    for ours, theirs in zip(found, gold, strict=False):
        if ours.words != theirs.words and _spelling(ours) != _spelling(theirs):
            raise sp.StructpredError(f"{ours.source} has other words than {theirs.source}")
    if len(found) != len(gold):
        raise sp.StructpredError(f"there are {len(gold):,} gold trees but {len(found):,} predicted")


def _spelling(tree: Bracketing) -> list[str]:
    return [plain(word) for word in directed_quotes(tree.words)]


def scored_phrases(
    tree: Bracketing, gold: Bracketing, function_tags: bool = False
) -> list[Phrase | None]:
    """Each phrase of `tree` as it is compared, or None for one that does not count.

    Args:
        tree: A parse, or the gold tree itself.
        gold: Says which words are punctuation. The places of the others are counted without them.
        function_tags: Whether labels keep those.
    """
    place = list(accumulate(_scored_words(gold), initial=0))
    phrases = tree.phrases
    if not function_tags:
        phrases = [(start, end, category(label)) for start, end, label in phrases]
    return [
        (place[start], place[end], _EQUAL.get(label, label))
        if place[start] < place[end] and label not in _DELETED
        else None
        for start, end, label in phrases
    ]


def _scored_words(gold: Bracketing) -> list[bool]:
    return [
        tag not in _DELETED if tag else plain(word) not in _PUNCTUATION
        for word, tag in zip(gold.words, gold.tags, strict=True)
    ]


def _count(found: Bracketing, gold: Bracketing, function_tags: bool) -> dict[str, int]:
    ours, theirs = (
        list(filter(None, scored_phrases(tree, gold, function_tags))) for tree in (found, gold)
    )
    kept = _scored_words(gold)
    labeled = (Counter(ours) & Counter(theirs)).total()
    tags = [a == b for k, a, b in zip(kept, found.tags, gold.tags, strict=True) if k and a and b]
    return {
        "sentences": 1,
        "found": len(ours),
        "gold": len(theirs),
        "labeled": labeled,
        "unlabeled": (Counter(b[:2] for b in ours) & Counter(b[:2] for b in theirs)).total(),
        "exact": labeled == len(ours) == len(theirs),
        "tagged": len(tags),
        "tags": sum(tags),
    }


def _figures(counts: Counter[str]) -> dict[str, float]:
    def share(part: float, whole: int) -> float:
        return part / whole if whole else 0.0

    figures = {}
    for kind in ("labeled", "unlabeled"):
        figures[f"{kind}_f1"] = share(2 * counts[kind], counts["found"] + counts["gold"])
        figures[f"{kind}_precision"] = share(counts[kind], counts["found"])
        figures[f"{kind}_recall"] = share(counts[kind], counts["gold"])
    figures["exact_match"] = share(counts["exact"], counts["sentences"])
    if counts["tagged"]:
        figures["tag_accuracy"] = counts["tags"] / counts["tagged"]
    return figures
