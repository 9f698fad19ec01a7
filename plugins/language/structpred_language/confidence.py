"""How likely each phrase of a parse is to be right, and the whole of it.

The evidence is the probability that the network gives a node's label, and the margin by which the
search preferred its span. Two logistic regressions turn that into confidences; `calibration`
fits them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

import structpred as sp

from .brackets import Phrase
from .treebank import category

Floats: TypeAlias = NDArray[np.float64]

# Weights of the columns of `Evidence`, for a model that was not calibrated. They lie among those
# that parsers of several sizes get on GUM's and CRAFT's dev trees.
PHRASE_WEIGHTS = (0.0, 0.4, 0.38, -0.45, -0.15)
SENTENCE_WEIGHTS = (0.0, 0.7, 0.0)
_SUREST = 1e-4  # a probability is kept this far from 0 and 1, past which it says nothing more


class Rating(NamedTuple):
    """The confidences of a parse.

    Attributes:
        phrases: For each phrase, the probability that a treebank would have it.
        sentence: The probability that it would have these phrases and no others.
    """

    phrases: list[float]
    sentence: float


class Evidence(NamedTuple):
    """What the confidences of a parse are regressed on.

    Attributes:
        phrases: [phrases, 5]: 1, the log-odds of the label, those of the label and the span,
            whether it is one word, and the log of its length.
        sentence: [3]: 1, the log-odds of all labels and spans, and the log of its length.
    """

    phrases: Floats
    sentence: Floats


@dataclass(frozen=True, eq=False)
class Rater:
    """Gives a model's parses their confidences. It holds the label classifier, and no more.

    Attributes:
        classifier: The weights [width, classes] and the bias [classes].
        holders: For each label and count, which classes have it that often in their unary chain.
            Function tags do not count.
        phrase_weights: Of `Evidence.phrases`.
        sentence_weights: Of `Evidence.sentence`.
    """

    classifier: tuple[NDArray[np.float32], NDArray[np.float32]]
    holders: dict[tuple[str, int], NDArray[np.float32]]
    phrase_weights: Sequence[float] = PHRASE_WEIGHTS
    sentence_weights: Sequence[float] = SENTENCE_WEIGHTS

    @classmethod
    def of(cls, model: sp.Model, state: dict[str, Any] | None = None) -> Self:
        """The rater of a trained model, with the calibration of a `state`, or the default one."""
        weights, classes = model.predictor_.weights, model.classes_.tolist()
        holders: dict[tuple[str, int], NDArray[np.float32]] = {}
        for number, chain in enumerate(classes):
            for key in _numbered(map(category, chain.split())):
                holders.setdefault(key, np.zeros(len(classes), np.float32))[number] = 1
        classifier = weights["label.weight"].copy(), weights["label.bias"].copy()
        rater = cls(classifier, holders)
        if state is None:
            return rater
        phrase, sentence = ([float(x) for x in state[key]] for key in ("phrase", "sentence"))
        fits = (len(phrase), len(sentence)) == (len(PHRASE_WEIGHTS), len(SENTENCE_WEIGHTS))
        if not fits or not all(abs(x) < 1e6 for x in phrase + sentence):
            raise sp.StructpredError("the calibration of its confidences is damaged")
        return replace(rater, phrase_weights=phrase, sentence_weights=sentence)

    def state(self) -> dict[str, Any]:
        """The calibration, as JSON values."""
        return {"phrase": list(self.phrase_weights), "sentence": list(self.sentence_weights)}

    def rate(self, tree: sp.Tree, phrases: Sequence[Phrase]) -> Rating:
        """The confidences of a parse, whose `phrases` are those of its `bracketing()`."""
        if not len(tree.vectors):  # a line without words
            return Rating([], 1.0)
        evidence = self.evidence(tree, phrases)
        each = logistic(evidence.phrases @ self.phrase_weights).tolist()
        return Rating(
            each, min([float(logistic(evidence.sentence @ self.sentence_weights)), *each])
        )

    def evidence(self, tree: sp.Tree, phrases: Sequence[Phrase]) -> Evidence:
        """What the network and the search say of a parse that has words."""
        logits = tree.vectors @ self.classifier[0] + self.classifier[1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        totals, words = odds.sum(axis=1, dtype=np.float64), tree.n_leaves
        of_span = np.ones(len(odds))
        if tree.margins is not None:
            of_span[words:] = logistic(tree.margins)

        starts, ends = list(range(words)), list(range(1, words + 1))
        for left, right in tree.children.tolist():
            starts.append(starts[left])
            ends.append(ends[right])
        node_of = dict(zip(zip(starts, ends, strict=True), range(len(starts)), strict=True))
        nodes = np.array([node_of[start, end] for start, end, _ in phrases], np.int64)
        # Each label of a unary chain has the probability of all the chains that hold it.
        numbered = _numbered((start, end, category(label)) for start, end, label in phrases)
        holders = [self.holders[phrase[2], count] for phrase, count in numbered]
        chosen = odds[nodes]
        of_label = (chosen * np.reshape(holders, chosen.shape)).sum(axis=1) / totals[nodes]
        lengths = np.array([end - start for start, end, _ in phrases])

        rows = np.ones((len(phrases), len(PHRASE_WEIGHTS)))
        rows[:, 1], rows[:, 2] = _log_odds(np.array([of_label, of_label * of_span[nodes]]))
        rows[:, 3], rows[:, 4] = lengths == 1, np.log(lengths)
        # An unlabeled node's span may change without changing the phrases.
        of_all = np.log(of_span[list(set(nodes.tolist()))]).sum() - np.log(totals).sum()
        whole = of_all - math.log(max(-math.expm1(of_all), _SUREST))
        return Evidence(rows, np.array([1, whole, math.log(words)]))


def logistic(x: Any) -> Any:
    """The probability whose log-odds are `x`."""
    return np.exp(-np.logaddexp(0, -x))


def _log_odds(probabilities: Floats) -> Floats:
    kept = probabilities.clip(_SUREST, 1 - _SUREST)
    return np.log(kept / (1 - kept))


def _numbered(items: Iterable[Any]) -> list[tuple[Any, int]]:
    """Each item with the number of times that it has come so far."""
    seen: dict[Any, int] = {}
    numbered = []
    for item in items:
        seen[item] = seen.get(item, 0) + 1
        numbered.append((item, seen[item]))
    return numbered
