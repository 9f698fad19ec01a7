"""Figures from predictions and references."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from structpred.backend import get_backend
from structpred.errors import StructpredError

from .correct import CorrectTrees
from .reference import resolve
from .tree import Tree


class Metric(ABC):
    @abstractmethod
    def count(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, Any]:
        """Values that add up with `+` over parts of the data: numbers, arrays, lists, Counters."""

    @abstractmethod
    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        """The figures by name. Training keeps the epoch at which the first is highest."""

    def __call__(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
        return self.figures(self.count(predictions, references))


def add_counts(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total[name] + value if name in total else value
    return total


class Purity(Metric):
    """Dendrogram purity by size, of `Tree`s against `CorrectTrees`, averaged over the trees.

    Draw two points from different leaves of one lowest group. Purity is the expected share of
    their lowest common node that is that group.
    """

    def count(self, predictions: Sequence[Tree], references: Sequence[Any]) -> dict[str, Any]:
        values = [self.of(*pair) for pair in zip(predictions, references, strict=True)]
        defined = [value for value in values if value is not None]
        return {"purity": sum(defined), "purity_trees": len(defined)}

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        trees = counts["purity_trees"]
        return {"purity": counts["purity"] / trees if trees else 1.0}

    @staticmethod
    def of(tree: Tree, correct: CorrectTrees) -> float | None:
        """One tree's purity; None where no group has two leaves."""
        if tree.input is None:
            raise StructpredError("purity needs a tree with its input, for the sizes and edges")
        leaves, group = tree.n_leaves, resolve(tree.input, correct).hierarchy.group.astype(np.int64)
        sizes = (group >= 0) * (1.0 if tree.input.sizes is None else tree.input.sizes)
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


def agreement(trees: Sequence[Tree], correct: Sequence[CorrectTrees]) -> tuple[str, float]:
    """The name and value of `Model.score`."""
    right = labelled = found = wanted = 0.0
    for tree, answer in zip(trees, correct, strict=True):
        assert tree.input is not None
        sizes = np.ones(tree.n_leaves) if tree.input.sizes is None else tree.input.sizes
        # The predicted nodes that have a counterpart in the reference, and the counterparts.
        nodes = counterparts = np.arange(tree.n_leaves)
        numbers = {label: n for n, label in enumerate(set(answer.labels or ()) - {None})}
        reference = resolve(tree.input, answer, numbers) if not answer.grouped else None
        if reference is not None:
            offsets, count = np.array([0, tree.n_leaves], np.int32), reference.hierarchy.count
            tally = reference.tally(
                get_backend("cpu"), offsets, sizes.astype(np.float32), tree.children
            )
            nodes = np.flatnonzero((tally.count == count[tally.cover]) & (tally.count > 0))
            counterparts, sizes = tally.cover[nodes], np.ones(len(nodes))
            found += len(np.unique(counterparts[counterparts >= tree.n_leaves]))
            wanted += len(count) - tree.n_leaves
        if answer.labels is not None and tree.labels is not None:
            given = [numbers.get(label, -1) for label in answer.labels[: tree.n_leaves]]
            truth = np.array(given) if reference is None else reference.labels[counterparts]
            guesses = np.array([numbers.get(label, -2) for label in tree.labels[nodes].tolist()])
            right += float(sizes @ (guesses == truth))
            labelled += float(sizes @ (truth >= 0))
    if correct[0].grouped:
        name, value = "purity", Purity()(trees, correct)["purity"]
    else:
        name, value = "recall", found / wanted if wanted else 1.0
    return (
        (f"{name} and accuracy", float(value + right / labelled) / 2) if labelled else (name, value)
    )
