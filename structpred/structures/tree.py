"""Predicted trees, as flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from structpred.errors import StructpredError
from structpred_kernels import host

from . import exports
from .deferred import Deferred, HasDeferred
from .inputs import Input

COMPONENT_HEIGHT = 2.0  # above that of every real merge


class Alternative(NamedTuple):
    """One of a chain's best trees, with its unlabeled nodes left out.

    Attributes:
        spans: The start, stop and label of each node, parents first and left to right. A model
            without labels gives every node, with the label None.
        score: An estimate of its log-odds against the best tree, whose own score is 0.
    """

    spans: list[tuple[int, int, Any]]
    score: float


@dataclass(eq=False, repr=False)
class Tree(HasDeferred):
    """A binary tree over `n` leaves. Node `n + i` is merge `i`, and the last node is the root.

    The components of a disconnected input are joined last, with the lowest possible score.

    Attributes:
        children: [n - 1, 2]. Children come before their parents.
        scores: [n - 1]: each merge's score.
        vectors: [2n - 1, width]: each node's vector. They are gathered when first read.
        labels: [2n - 1]: each node's class, if the model learned any.
        tags: [n]: each leaf's tag, likewise.
        n_components: How many connected parts the input has.
        calibrated: Whether the scores are probabilities.
        threshold: That of the learned cut.
        input: What was parsed.
        margins: [n - 1], from the decoder `Beam`: by how much the tree outscores the best one
            in the chart that lacks the merge's span, or infinity if there is none. The unit is the
            loss's `kappa`. The nodes above a rival's change are not scored again. Margins are
            worked out when first read.
        alternatives: With `Beam(best=...)`, that many distinct trees, of which this is the first.
    """

    children: NDArray[np.int32]
    scores: NDArray[np.float32]
    vectors: Deferred[NDArray[np.float32]] = Deferred()  # noqa: RUF009
    labels: NDArray[Any] | None = None
    tags: NDArray[Any] | None = None
    n_components: int = 1
    calibrated: bool = False
    threshold: float = 0.5
    input: Input | None = None
    _: KW_ONLY
    margins: Deferred[NDArray[np.float32] | None] = Deferred()  # noqa: RUF009
    alternatives: Sequence[Alternative] = ()

    @classmethod
    def like(cls, tree: "Tree", **more: Any) -> Self:
        """`tree` as an instance of a subclass, whose own fields are given in `more`."""
        held = vars(tree)  # so that no deferred field is worked out
        return cls(**{name: held[name] for name in _FIELDS}, **more)

    @property
    def n_leaves(self) -> int:
        """The number of leaves, `n`."""
        return len(self.children) + 1

    @cached_property
    def parents(self) -> NDArray[np.int32]:
        """Each node's parent; -1 at the root."""
        parents = np.full(2 * self.n_leaves - 1, -1, np.int32)
        parents[self.children] = np.arange(self.n_leaves, len(parents))[:, None]
        return parents

    @cached_property
    def heights(self) -> NDArray[np.float64]:
        """For each merge, 1 less the lowest probability in its subtree: they rise to the root."""
        scores = self.scores.astype(np.float64)
        chances = scores if self.calibrated else 0.5 + 0.5 * np.tanh(scores / 2)
        lowest = np.concatenate([np.ones(self.n_leaves), chances])
        host.min_up(self.parents, lowest)
        heights = 1 - lowest[self.n_leaves :]
        heights[self.n_leaves - self.n_components :] = COMPONENT_HEIGHT
        return heights

    def totals(self, values: Any = None) -> NDArray[np.float64]:
        """[2n - 1]: for each node, the sum of `values` [n] over its leaves, or their number."""
        totals = np.zeros(len(self.parents))
        totals[: self.n_leaves] = 1 if values is None else values
        host.sum_up(self.parents, totals)
        return totals

    def spans(self) -> NDArray[np.int64]:
        """Each node's (start, stop) among the leaves from left to right; in a chain, its span."""
        counts, starts = self.totals(), np.zeros(len(self.parents))
        starts[self.children[:, 1]] = counts[self.children[:, 0]]
        host.sum_down(self.parents, starts)
        return np.stack([starts, starts + counts], axis=1).astype(np.int64)

    def cut(self, threshold: float | None = None, *, count: int | None = None) -> NDArray[Any]:
        """A partition: a group number for each leaf, from 0 in order of first appearance.

        It keeps the subtrees whose every score reaches `threshold`, by default the model's; or it
        makes `count` groups. No group ever spans two components of the input.
        """
        return self._cut(threshold, count)[1]

    def cut_nodes(
        self, threshold: float | None = None, *, count: int | None = None
    ) -> NDArray[Any]:
        """[n]: for each leaf, the node that is its group, by which to find its label or vector.

        `threshold` and `count` are as for `cut`.
        """
        return self._cut(threshold, count)[0]

    def _cut(self, threshold: float | None, count: int | None) -> tuple[NDArray[Any], NDArray[Any]]:
        leaves = self.n_leaves
        if count is not None:
            if threshold is not None or not 1 <= count <= leaves:
                raise StructpredError(f"cut by a threshold, or else into 1 to {leaves} groups")
            kept = np.ones(leaves - 1, bool)
            kept[np.argsort(self.heights, kind="stable")[leaves - count :]] = False
        elif threshold is None and not self.calibrated:
            raise StructpredError(
                "this tree's scores are not probabilities, so it has no learned cut: "
                "give a threshold or a count, or train with MergeLoss"
            )
        else:
            kept = self.scores >= (self.threshold if threshold is None else threshold)
        kept[leaves - self.n_components :] = False
        return host.cut(self.children, kept)

    def to_linkage(self) -> NDArray[np.float64]:
        """A SciPy linkage matrix, with `heights` as its distances."""
        leaves, order = self.n_leaves, np.argsort(self.heights, kind="stable")
        number = np.concatenate([np.arange(leaves), leaves + np.argsort(order)])
        return np.column_stack([number[self.children], self.heights, self.totals()[leaves:]])[order]

    def to_parents(self) -> NDArray[np.int64]:
        """The parent array that `higra.Tree` takes, in which the root is its own parent."""
        return np.append(self.parents[:-1], len(self.parents) - 1).astype(np.int64)

    def to_newick(self, names: Sequence[object] | None = None) -> str:
        """Leaves are named by `names` or their numbers, and inner nodes by their labels."""
        return exports.newick(self, names)

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph` from parents to children, with each node's label and score."""
        return exports.digraph(self)

    def _repr_svg_(self) -> str | None:
        return exports.dendrogram(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_leaves} leaves>"


_FIELDS = [field.name for field in fields(Tree)]


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(HasDeferred, Sequence[Tree]):
    """The trees of several inputs, with each tree's arrays laid after those of the one before.

    Tree `t` has the leaves from `offsets[t]`, the merges from `offsets[t] - t` and the nodes
    from `2 * offsets[t] - t`. Children are numbered within their own tree. The other fields are
    those of `Tree`; `n_components`, `inputs` and `alternatives` have an item for each tree.
    """

    offsets: NDArray[np.int64]
    children: NDArray[np.int32]
    scores: NDArray[np.float32]
    vectors: Deferred[NDArray[np.float32]] = Deferred()  # noqa: RUF009
    labels: NDArray[Any] | None
    tags: NDArray[Any] | None
    n_components: NDArray[np.int64]
    calibrated: bool
    threshold: float
    inputs: Sequence[Input]
    margins: Deferred[NDArray[np.float32] | None] = Deferred()  # noqa: RUF009
    alternatives: list[Sequence[Alternative]]

    def __len__(self) -> int:
        return len(self.inputs)

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[tree] for tree in chosen]
        return self._tree(chosen, *self.offsets[chosen : chosen + 2].tolist())

    def __iter__(self) -> Iterator[Tree]:
        offsets = self.offsets.tolist()
        return map(self._tree, range(len(self)), offsets, offsets[1:])

    def _tree(self, chosen: int, begin: int, end: int) -> Tree:
        merges = slice(begin - chosen, end - chosen - 1)
        nodes = slice(2 * begin - chosen, 2 * end - chosen - 1)
        return Tree(
            self.children[merges],
            self.scores[merges],
            partial(self._rows, "vectors", nodes),
            None if self.labels is None else self.labels[nodes],
            None if self.tags is None else self.tags[begin:end],
            int(self.n_components[chosen]),
            self.calibrated,
            self.threshold,
            self.inputs[chosen],
            margins=partial(self._rows, "margins", merges),
            alternatives=self.alternatives[chosen],
        )

    def _rows(self, name: str, rows: slice) -> Any:
        values = getattr(self, name)
        return None if values is None else values[rows]

    def __repr__(self) -> str:
        return f"<Forest of {len(self)} trees>"
