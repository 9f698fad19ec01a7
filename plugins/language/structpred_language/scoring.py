"""Bracket scores, as EVALB counts them with COLLINS.prm."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import structpred as sp

from .brackets import ROOT, Bracketing, Phrase
from .parse import Parse
from .spelling import plain
from .tokenizer import directed_quotes

_DELETED = frozenset({ROOT, ",", ":", "``", "''", "."})
_EQUAL = {"PRT": "ADVP"}


class BracketScores(sp.Metric):
    """Figures for all sentences, and again for those of at most `length_cutoff` words.

    The gold tags say which words are punctuation, so no sentence is ever dropped.
    """

    def __init__(self, length_cutoff: int) -> None:
        self.length_cutoff = length_cutoff

    def count(
        self, predictions: Sequence[Parse | Bracketing], references: Sequence[Bracketing]
    ) -> dict[str, Any]:
        everything: Counter[str] = Counter()
        short: Counter[str] = Counter()
        for prediction, gold in zip(predictions, references, strict=True):
            found = prediction.bracketing() if isinstance(prediction, Parse) else prediction
            counts = _count(found, gold)
            everything.update(counts)
            if len(gold.words) <= self.length_cutoff:
                short.update(counts)
        return {"all": everything, "short": short}

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        short = _figures(counts["short"]) if counts["short"] else {}
        suffix = f"_up_to_{self.length_cutoff}"
        return _figures(counts["all"]) | {name + suffix: value for name, value in short.items()}


def check_same_sentences(found: Sequence[Bracketing], gold: Sequence[Bracketing]) -> None:
    for ours, theirs in zip(found, gold, strict=False):
        if ours.words != theirs.words and _spelling(ours) != _spelling(theirs):
            raise sp.StructpredError(f"{ours.source} has other words than {theirs.source}")
    if len(found) != len(gold):
        raise sp.StructpredError(f"there are {len(gold):,} gold trees but {len(found):,} predicted")


def _spelling(tree: Bracketing) -> list[str]:
    return [plain(word) for word in directed_quotes(tree.words)]


def _count(found: Bracketing, gold: Bracketing) -> dict[str, int]:
    kept = [tag not in _DELETED for tag in gold.tags]
    place = list(accumulate(kept, initial=0))

    def brackets(tree: Bracketing) -> list[Phrase]:
        return [
            (place[start], place[end], _EQUAL.get(label, label))
            for start, end, label in tree.phrases
            if place[start] < place[end] and label not in _DELETED
        ]

    ours, theirs = brackets(found), brackets(gold)
    labeled = (Counter(ours) & Counter(theirs)).total()
    return {
        "sentences": 1,
        "found": len(ours),
        "gold": len(theirs),
        "labeled": labeled,
        "unlabeled": (Counter(b[:2] for b in ours) & Counter(b[:2] for b in theirs)).total(),
        "exact": labeled == len(ours) == len(theirs),
        "words": place[-1],
        "tags": sum(k and a == b for k, a, b in zip(kept, found.tags, gold.tags, strict=True)),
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
    figures["tag_accuracy"] = share(counts["tags"], counts["words"])
    return figures
