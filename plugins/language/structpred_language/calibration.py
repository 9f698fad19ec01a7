"""Fitting a parser's confidences to trees that it was not trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .brackets import Bracketing
from .confidence import PHRASE_WEIGHTS, SENTENCE_WEIGHTS, Floats, Rater, logistic
from .parse import Parse
from .scoring import scored_phrases

_PRIOR = 3.0  # the pull towards the default weights, which a few trees thus move little


def calibrated(rater: Rater, parses: Sequence[Parse], gold: Sequence[Bracketing]) -> Rater:
    """The `rater` with the weights that best predict what `gold` has of the `parses`."""
    rows, outcomes, sentence_rows, exact = [], [], [], []
    for parse, wanted in zip(parses, gold, strict=True):
        if not parse.words:
            continue
        evidence, (verdicts, is_exact) = rater.evidence(parse), check(parse.bracketing(), wanted)
        rows += [row for row, v in zip(evidence.phrases, verdicts, strict=True) if v is not None]
        outcomes += [verdict for verdict in verdicts if verdict is not None]
        sentence_rows.append(evidence.sentence)
        exact.append(is_exact)
    return replace(
        rater,
        phrase_weights=_regression(rows, outcomes, PHRASE_WEIGHTS),
        sentence_weights=_regression(sentence_rows, exact, SENTENCE_WEIGHTS),
    )


def check(found: Bracketing, gold: Bracketing) -> tuple[list[bool | None], bool]:
    """Whether each phrase `found` is in `gold`, and all match, as the bracket scores count them.

    A phrase that they leave out, such as one of punctuation alone, gets None.
    """
    missing = Counter(filter(None, scored_phrases(gold, gold)))
    verdicts: list[bool | None] = []
    for phrase in scored_phrases(found, gold):
        verdicts.append(phrase and missing[phrase] > 0)
        if phrase:
            missing[phrase] -= 1
    return verdicts, not any(missing.values())


def _regression(rows: list[Floats], outcomes: list[bool], prior: Sequence[float]) -> list[float]:
    """Logistic regression with a Gaussian prior."""
    from scipy.optimize import minimize

    x, y = np.reshape(rows, (len(rows), len(prior))), np.array(outcomes, np.float64)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, shift = x @ weights, weights - prior
        value = (np.logaddexp(0, logits) - y * logits).sum() + _PRIOR / 2 * shift @ shift
        return value, (logistic(logits) - y) @ x + _PRIOR * shift

    fitted: list[float] = minimize(loss, prior, jac=True, method="L-BFGS-B").x.round(4).tolist()
    return fitted
