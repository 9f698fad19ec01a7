"""How likely each phrase of a parse is to be right, and the whole of it.

The evidence is the probability that the network gives a node's label, and the margin by which the
search preferred its span. Two logistic regressions turn that into confidences; `calibration`
fits them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import cache_on_disk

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
        numbers: The number of each class, which is a unary chain of labels.
        chains: [classes, longest chain]: a row of `holders` for each label of a class, then -1.
        holders: [any, classes]: 1 at the classes that have a label, or that have it twice, and so
            on. Function tags do not count.
        phrase_weights: Of `Evidence.phrases`.
        sentence_weights: Of `Evidence.sentence`.
    """

    classifier: tuple[NDArray[np.float32], NDArray[np.float32]]
    numbers: dict[str, int]
    chains: NDArray[np.int64]
    holders: NDArray[np.float32]
    phrase_weights: Sequence[float] = PHRASE_WEIGHTS
    sentence_weights: Sequence[float] = SENTENCE_WEIGHTS

    @classmethod
    def of(cls, model: sp.Model, state: dict[str, Any] | None = None) -> Self:
        """The rater of a trained `model`, with the calibration of a `state`, or the default one."""
        weights, classes = model.predictor_.weights, model.classes_.tolist()
        classifier = weights["label.weight"].copy(), weights["label.bias"].copy()
        numbers = {name: number for number, name in enumerate(classes)}
        rater = cls(classifier, numbers, *_chain_tables(classes))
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

    def rate(self, tree: sp.Tree) -> Rating:
        """The confidences of a `tree` that has words, in the order in which its brackets open."""
        evidence = self.evidence(tree)
        each = logistic(evidence.phrases @ self.phrase_weights).tolist()
        whole = float(logistic(evidence.sentence @ self.sentence_weights))
        return Rating(each, min([whole, *each]))

    def evidence(self, tree: sp.Tree) -> Evidence:
        """What the network and the search say of a `tree` that has words."""
        assert tree.labels is not None
        logits = sp.get_backend("cpu").product(tree.vectors, *self.classifier)
        logits -= logits.max(axis=1, keepdims=True)
        margins = np.full_like(tree.scores, np.inf) if tree.margins is None else tree.margins
        classes = np.array([self.numbers[label] for label in tree.labels.tolist()])
        tables = classes, self.chains, self.holders
        return Evidence(*_evidence(np.exp(logits), tree.children, margins, *tables))


def logistic(x: Any) -> Any:
    """The probability whose log-odds are `x`."""
    return np.exp(-np.logaddexp(0, -x))


def _chain_tables(classes: list[str]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    chains = [list(map(category, chain.split())) for chain in classes]
    rows: dict[tuple[str, int], int] = {}
    table = np.full((len(chains), max(map(len, chains))), -1, np.int64)
    for number, chain in enumerate(chains):
        for place, label in enumerate(chain):
            table[number, place] = rows.setdefault((label, chain[:place].count(label)), len(rows))
    holders = np.zeros((len(rows), len(chains)), np.float32)
    holders[table[table >= 0], np.nonzero(table >= 0)[0]] = 1
    return table, holders


@cache_on_disk
@numba.njit(nogil=True, error_model="numpy")
def _evidence(
    odds: Any, children: Any, margins: Any, classes: Any, chains: Any, holders: Any
) -> tuple[Floats, Floats]:
    """The two arrays of `Evidence`. `odds` [nodes, classes] are 1 at each node's own class."""
    words = len(children) + 1
    lengths, pending = np.empty(len(odds), np.int64), np.empty(len(odds), np.int64)
    for node in range(len(odds)):
        merge = node - words
        lengths[node] = (
            1 if merge < 0 else lengths[children[merge, 0]] + lengths[children[merge, 1]]
        )
    rows = np.empty((len(odds) * chains.shape[1], len(PHRASE_WEIGHTS)))
    pending[0], waiting, count, log_of_all = len(odds) - 1, 1, 0, 0.0
    while waiting:
        waiting -= 1
        node, of_span, total = pending[waiting], 1.0, 0.0
        if node >= words:
            of_span = 1 / (1 + math.exp(-margins[node - words]))
            pending[waiting] = children[node - words, 1]
            pending[waiting + 1] = children[node - words, 0]
            waiting += 2
        for other in range(odds.shape[1]):
            total += odds[node, other]
        before = count
        for label in chains[classes[node]]:
            if label < 0:
                break
            # Each label of a unary chain has the probability of all the chains that hold it.
            of_label, row = 0.0, rows[count]
            for other in range(odds.shape[1]):
                of_label += odds[node, other] * holders[label, other] / total
            for column, chance in ((1, of_label), (2, of_label * of_span)):
                kept = min(max(chance, _SUREST), 1 - _SUREST)
                row[column] = math.log(kept / (1 - kept))
            row[0], row[3], row[4] = 1, node < words, math.log(lengths[node])
            count += 1
        # An unlabeled node's span may change without changing the phrases.
        log_of_all += math.log((of_span if count > before else 1) / total)
    sentence = np.empty(len(SENTENCE_WEIGHTS))
    sentence[0], sentence[2] = 1, math.log(words)
    sentence[1] = log_of_all - math.log(max(-math.expm1(log_of_all), _SUREST))
    return rows[:count], sentence
