"""The next best trees of a batch, from its chart and the classifier of its nodes."""

import numpy as np

from structpred.backend import Array
from structpred.derivation.chart import FilledChart
from structpred.layers import Dense, Pass
from structpred.structures.correct import EMPTY, Label
from structpred.structures.tree import Alternative

from .settings import Resolved


def score_unit(settings: Resolved) -> float:
    """The difference in merge scores that is about one unit of log-odds: a loss's margin."""
    return float(getattr(settings.loss, "kappa", 1.0))


def entry_logits(run: Pass, filled: FilledChart | None, head: Dense | None, logits: Array) -> Array:
    """The label logits [entries, classes] of a chart's subtrees, or None if one tree is wanted.

    `logits` [nodes, classes] are the best trees' own. They are copied, so that no rounding can
    give the first alternative other labels. Without a `head`, there is one class.
    """
    if filled is None or filled.count == 1:
        return None
    vectors, beam, leaves = filled.chart.vectors, filled.chart.beam, filled.spans.leaves
    found = run.backend.zeros(len(vectors), 1 if head is None else head.outputs)
    if head is not None:
        found[leaves * beam :] = head(run, vectors[leaves * beam :])[0]
        found[: leaves * beam : beam], found[filled.best.entry] = logits[:leaves], logits[leaves:]
    return found


def ranked_trees(
    filled: FilledChart, logits: Array, classes: list[Label], unit: float
) -> list[list[Alternative]]:
    """Each chain's best trees that differ in their labeled spans.

    Args:
        filled: The chart.
        logits: From `entry_logits`.
        classes: The labels.
        unit: The difference in merge scores that counts as one unit of log-odds.
    """
    names: list[Label | None] = [*classes] or [None]
    empty = classes.index(EMPTY) if EMPTY in classes else -1
    return [
        [
            Alternative([(start, stop, names[c]) for start, stop, c in spans], 0 - regret / unit)
            for spans, regret in trees
        ]
        for trees in filled.distinct_trees(logits * np.float32(unit), empty)
    ]
