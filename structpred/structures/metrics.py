"""Figures from predictions and references."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from structpred.backend import Array
from structpred.errors import StructpredError

from .correct import CorrectTrees
from .reference import resolve
from .tree import Tree


class Metric(ABC):
    """Compares predictions with references, in a way that can be split over batches and workers."""

    @abstractmethod
    def count(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, Any]:
        """Values that add up with `+` over parts of the data: numbers, arrays, lists, Counters.

        Args:
            predictions: What a model gave for some items.
            references: The right answer for each.
        """

    @abstractmethod
    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        """The figures of summed `counts`. Training keeps the epoch where the first is highest."""

    def __call__(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
        return self.figures(self.count(predictions, references))


def add_counts(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The sum of several results of `Metric.count`."""
    total: dict[str, Any] = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else value
    return total


class Purity(Metric):
    """Dendrogram purity by size, of `Tree`s against `CorrectTrees`, averaged over the trees.

    Draw two points from different leaves of one lowest group. Purity is the expected share of
    their lowest common node that is that group. A tree in which no two leaves share a group is
    left out, and the purity of only such trees is NaN.
    """

    def count(self, predictions: Sequence[Tree], references: Sequence[Any]) -> dict[str, Any]:
        values = [self.of(*pair) for pair in zip(predictions, references, strict=True)]
        defined = [value for value in values if value is not None]
        return {"purity": sum(defined), "purity_trees": len(defined)}

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        trees = counts["purity_trees"]
        return {"purity": counts["purity"] / trees if trees else math.nan}

    @staticmethod
    def of(tree: Tree, correct: CorrectTrees) -> float | None:
        """The purity of one `tree` against its `correct` trees; None if no group has two leaves."""
        if tree.input is None:
            raise StructpredError("purity needs a tree with its input, for the sizes and edges")
        return purity(tree, resolve(tree.input, correct).hierarchy.group, tree.input.sizes)


def purity(tree: Tree, group: Array, sizes: Array) -> float | None:
    """`group` and `sizes` are by leaf. A group of -1 is void, and `sizes` may be None."""
    leaves, group = tree.n_leaves, group.astype(np.int64)
    sizes = (group >= 0) * (1.0 if sizes is None else sizes)
    spans = tree.spans()
    # With leaves sorted by group and then place, a group's size in a node is one range sum.
    keys = group * leaves + spans[:leaves, 0]
    order = np.argsort(keys)
    sorted_keys, running = keys[order], np.concatenate([[0], np.cumsum(sizes[order])])

    def size_in(nodes: Any, groups: Any) -> Any:
        ends = running[np.searchsorted(sorted_keys, groups[:, None] * leaves + spans[nodes])]
        return ends[:, 1] - ends[:, 0]

    # Visiting only the leaves of each merge's smaller side takes n log n in all.
    counts, merges = spans[:, 1] - spans[:, 0], np.arange(leaves - 1)
    side = counts[tree.children].argmin(axis=1)
    smaller, larger = tree.children[merges, side], tree.children[merges, 1 - side]
    merge = np.repeat(merges, counts[smaller])
    skipped = spans[smaller, 1] - np.cumsum(counts[smaller])
    leaf = np.argsort(spans[:leaves, 0])[np.arange(len(merge)) + skipped[merge]]
    pairs = sizes[leaf] * size_in(larger[merge], group[leaf])
    node, leaf, pairs = (values[pairs > 0] for values in (leaves + merge, leaf, pairs))
    if not len(pairs):
        return None
    shares = size_in(node, group[leaf]) / tree.totals(sizes)[node]
    return min(float(np.average(shares, weights=pairs)), 1.0)
