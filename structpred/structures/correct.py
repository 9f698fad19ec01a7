"""Which merges are right."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structpred.errors import StructpredError

from .inputs import as_integers

Label: TypeAlias = str | int
EMPTY = ""


@dataclass(frozen=True, eq=False)
class CorrectTrees:
    """All binary refinements of an n-ary hierarchy. Build it with a `from_` method.

    Labels are strings or integers; None is unknown. The leaves come first in `parents`,
    every parent is above its children, and the root is last.
    """

    n_leaves: int
    parents: NDArray[np.int32]  # -1 at the root and at void leaves
    labels: Sequence[Label | None] | None = None  # by node
    tags: Sequence[Label | None] | None = None  # by leaf
    grouped: bool = False  # whether every part of a group has the group's label

    @classmethod
    def from_groups(cls, groups: Any, labels: Any = None, parents: Any = None) -> "CorrectTrees":
        """Leaves with one number in `groups` belong together. Group -1 is void: it fits anywhere.

        `labels[g]` is the class of group `g`. `parents[g]` numbers a larger group that holds it.
        A group that is not connected counts as one group for each of its components.
        """
        groups = as_integers(groups, "groups")
        if groups.ndim != 1 or not len(groups) or groups.min() < -1:
            raise StructpredError("groups must give each leaf a number from 0 up, or -1 for void")
        leaves, solid = len(groups), groups >= 0
        names, group_of = np.unique(groups[solid], return_inverse=True)
        above, larger = np.zeros(len(names), np.int64), 0
        if parents is not None:
            outer, above = np.unique(_by_group(parents, names, "parents"), return_inverse=True)
            larger = len(outer)
        root = leaves + len(names) + larger
        tree = np.full(root + 1, root, np.int32)
        tree[:leaves], tree[root] = -1, -1
        tree[:leaves][solid] = leaves + group_of
        tree[leaves : leaves + len(names)] = leaves + len(names) + above
        if labels is None:
            return cls(leaves, tree, grouped=True)
        classes = _labels(_by_group(labels, names, "labels"), len(names), "labels")
        of_leaves = [classes[p - leaves] if p >= 0 else None for p in tree[:leaves].tolist()]
        if _is_by_leaf(labels, groups, of_leaves):
            raise StructpredError(
                "labels seems to have a class for each leaf, but takes one for each group: "
                "pass dict(zip(groups, labels))"
            )
        return cls(leaves, tree, of_leaves + classes + [None] * (larger + 1), grouped=True)

    @classmethod
    def from_spans(
        cls, n_leaves: int, spans: Iterable[Sequence[int]], labels: Any = None, tags: Any = None
    ) -> "CorrectTrees":
        """Nested spans `(start, stop)` of a chain, `stop` excluded, with a label for each.

        Other nodes get the label "". `tags` are a second class, for the leaves alone.
        """
        bounds = [(int(start), int(stop)) for start, stop in spans]
        given = [EMPTY] * len(bounds) if labels is None else _labels(labels, len(bounds), "labels")
        label_of: dict[tuple[int, int], Label | None] = {}
        for span, label in zip(bounds, given, strict=True):
            if not 0 <= span[0] < span[1] <= n_leaves:
                raise StructpredError(f"span {span} is empty or outside the {n_leaves} leaves")
            if label_of.setdefault(span, label) != label:
                raise StructpredError(f"span {span} has two labels: join a unary chain into one")
        wide = {span for span in label_of if span[1] - span[0] > 1} | {(0, n_leaves)}
        nodes = [(leaf, leaf + 1) for leaf in range(n_leaves)]
        nodes += sorted(wide, key=lambda span: span[1] - span[0])
        parents = np.full(len(nodes), -1, np.int32)
        open_nodes: list[int] = []
        for node in sorted(range(len(nodes)), key=lambda node: (nodes[node][0], -node)):
            while open_nodes and nodes[open_nodes[-1]][1] <= nodes[node][0]:
                open_nodes.pop()
            if open_nodes:
                if nodes[open_nodes[-1]][1] < nodes[node][1]:
                    raise StructpredError(f"spans {nodes[open_nodes[-1]]} and {nodes[node]} cross")
                parents[node] = open_nodes[-1]
            open_nodes.append(node)
        return cls(
            n_leaves,
            parents,
            None if labels is None else [label_of.get(span, EMPTY) for span in nodes],
            None if tags is None else _labels(tags, n_leaves, "tags"),
        )

    @classmethod
    def from_parents(cls, parents: Any, labels: Any = None) -> "CorrectTrees":
        """A parent for each node, the leaves first. A root has -1, or itself as in Higra.

        A leaf without a parent is void. `labels` gives each node its class, and nodes that the
        hierarchy lacks get "". Of a unary chain, only the lowest node counts.
        """
        parents = as_integers(parents, "parents")
        count = len(parents) if parents.ndim == 1 else 0
        if not count or not -1 <= parents.min() <= parents.max() < count:
            raise StructpredError("parents must give each node the number of another, or -1")
        parents = np.where(parents == np.arange(count), -1, parents)
        inner = np.isin(np.arange(count), parents)
        leaves = count - int(inner.sum())
        order = np.concatenate([np.arange(leaves), leaves + np.argsort(-_depths(parents)[leaves:])])
        if inner[:leaves].any():
            raise StructpredError("the leaves must come first in parents")
        number = np.append(np.argsort(order), count)  # the last is a new root above all roots
        tree = np.append(number[parents[order]], -1).astype(np.int32)
        if count > 1:
            tree[:leaves][parents[:leaves] < 0] = -1
        if labels is None:
            return cls(leaves, tree)
        classes = _labels(labels, count, "labels")
        return cls(leaves, tree, [*(classes[node] for node in order), EMPTY])


def _depths(parents: NDArray[Any]) -> NDArray[Any]:
    depths, above = (parents >= 0).astype(np.int64), parents
    for _ in range(len(parents).bit_length()):  # pointer jumping
        climbing = above >= 0
        depths = depths + np.where(climbing, depths[above], 0)
        above = np.where(climbing, above[above], -1)
    if (above >= 0).any():
        raise StructpredError("parents has a cycle")
    return depths


def _by_group(values: Any, groups: NDArray[Any], name: str) -> list[Any]:
    table = values if isinstance(values, Mapping) else dict(enumerate(values))
    try:
        return [table[group] for group in groups.tolist()]
    except KeyError as error:
        raise StructpredError(f"{name} has no entry for group {error}") from None


def _is_by_leaf(labels: Any, groups: NDArray[Any], of_leaves: list[Label | None]) -> bool:
    """Whether `labels` makes sense by leaf, and would then mean something else."""
    if isinstance(labels, Mapping) or len(labels) != len(groups):
        return False
    rows = zip(groups.tolist(), _labels(labels, len(groups), "labels"), of_leaves, strict=True)
    solid = [row for row in rows if row[0] >= 0]
    is_steady = len(set(solid)) == len({row[0] for row in solid}) < len(solid)
    return is_steady and any(by_leaf != by_group for _, by_leaf, by_group in solid)


def _labels(values: Any, count: int, name: str) -> list[Label | None]:
    labels = [value.item() if hasattr(value, "item") else value for value in values]
    if len(labels) != count:
        raise StructpredError(f"{name} has {len(labels)} entries, but {count} are needed")
    for label in labels:
        if not isinstance(label, str | int | None):
            raise StructpredError(f"{name} must be strings or integers, not {label!r}")
    return labels
