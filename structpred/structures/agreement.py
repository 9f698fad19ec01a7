"""The figure of `Model.score`."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from structpred.backend import Array, get_backend

from .correct import CorrectTrees
from .inputs import Input
from .metrics import purity
from .reference import resolve
from .tree import Tree


class Agreement:
    """Scores the trees of some inputs, as often as needed. Each result is a name and a value.

    A figure that the data leaves undefined stays out of the mean, and the mean of none is NaN.
    """

    def __init__(self, inputs: Sequence[Input], correct: Sequence[CorrectTrees]) -> None:
        self.grouped = correct[0].grouped
        labels = {label for trees in correct for label in trees.labels or ()} - {None}
        self.classes = {label: number for number, label in enumerate(labels)}
        self.references = [
            resolve(*pair, self.classes) for pair in zip(inputs, correct, strict=True)
        ]
        self.sizes = [np.ones(len(item)) if item.sizes is None else item.sizes for item in inputs]

    def __call__(self, trees: Sequence[Tree]) -> tuple[str, float]:
        """The mean of all figures."""
        has_cut = self.grouped and trees[0].calibrated
        return _mean(self._tree_figures(trees) | dict([self.of_cut(trees)] if has_cut else []))

    def of_trees(self, trees: Sequence[Tree]) -> tuple[str, float]:
        """The mean of the figures that do not depend on the threshold."""
        return _mean(self._tree_figures(trees))

    def of_cut(self, trees: Sequence[Tree]) -> tuple[str, float]:
        """2 ** (-VI / 2), where VI is the cuts' mean variation of information in bits.

        That is the geometric mean, over all points, of the share of a point's group that is in
        its part of the cut and the share of that part that is in its group.
        """
        bits = []
        for tree, reference, sizes in zip(trees, self.references, self.sizes, strict=True):
            group = reference.hierarchy.group
            if (known := group >= 0).any():
                bits.append(_variation(tree.cut_nodes()[known], group[known], sizes[known]))
        return "cut", 2 ** (-fmean(bits) / 2) if bits else math.nan

    def _tree_figures(self, trees: Sequence[Tree]) -> dict[str, float]:
        right = labelled = found = wanted = 0.0
        purities = []
        for tree, reference, sizes in zip(trees, self.references, self.sizes, strict=True):
            # The predicted nodes that have a counterpart in the reference, and the counterparts.
            nodes = counterparts = np.arange(tree.n_leaves)
            if self.grouped:
                purities.append(purity(tree, reference.hierarchy.group, sizes))
            else:
                offsets, count = np.array([0, tree.n_leaves], np.int32), reference.hierarchy.count
                tally = reference.tally(
                    get_backend("cpu"), offsets, sizes.astype(np.float32), tree.children
                )
                nodes = np.flatnonzero((tally.count == count[tally.cover]) & (tally.count > 0))
                counterparts, sizes = tally.cover[nodes], np.ones(len(nodes))
                found += len(np.unique(counterparts[counterparts >= tree.n_leaves]))
                wanted += len(count) - tree.n_leaves
            if self.classes and tree.labels is not None:
                truth = reference.labels[counterparts]
                guesses = [self.classes.get(label, -2) for label in tree.labels[nodes].tolist()]
                right += float(sizes @ (truth == guesses))
                labelled += float(sizes @ (truth >= 0))
        defined = [value for value in purities if value is not None]
        return {
            "purity": fmean(defined) if defined else math.nan,
            "recall": found / wanted if wanted else math.nan,
            "accuracy": right / labelled if labelled else math.nan,
        }


def _mean(figures: dict[str, float]) -> tuple[str, float]:
    defined = {name: value for name, value in figures.items() if not math.isnan(value)}
    return (" and ".join(defined), fmean(defined.values())) if defined else ("score", math.nan)


def _variation(parts: Array, groups: Array, sizes: Array) -> float:
    def entropy(ids: Array) -> float:
        shares = np.bincount(ids, sizes) / sizes.sum()
        shares = shares[shares > 0]
        return -float(shares @ np.log2(shares))

    joint = np.unique(parts * (int(groups.max()) + 1) + groups, return_inverse=True)[1]
    return max(2 * entropy(joint) - entropy(parts) - entropy(groups), 0.0)
