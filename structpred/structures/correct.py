"""Which merges are right."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structpred.errors import StructpredError

from .arrays import as_integers

Label: TypeAlias = str | int
EMPTY = ""
_MISSING = ("nan", "<NA>")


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
        """From a partition of the leaves.

        A group that is not connected counts as one group for each of its components.

        Args:
            groups: [leaves] ids, either numbers from 0 or names. Leaves with one id belong
                together. An id of -1 or None is void: the leaf fits anywhere.
            labels: The class of each group, as `labels[id]`: a list, a mapping or a pandas Series.
            parents: Likewise, the id of a larger group that holds each group.
        """
        names, groups = _numbered(groups)
        leaves, known = len(groups), groups >= 0
        above, larger = np.zeros(len(names), np.int64), 0
        if parents is not None:
            outer, above = np.unique(_by_group(parents, names, "parents"), return_inverse=True)
            larger = len(outer)
        root = leaves + len(names) + larger
        tree = np.full(root + 1, root, np.int32)
        tree[:leaves], tree[root] = -1, -1
        tree[:leaves][known] = leaves + groups[known]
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
        """From nested spans of a chain.

        Args:
            n_leaves: The chain's length.
            spans: `(start, stop)` pairs, `stop` excluded. They must not cross.
            labels: [spans] classes. Other nodes get the label "".
            tags: [leaves] classes of a second kind, for the leaves alone.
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
        """From any hierarchy. Of a unary chain, only the lowest node counts.

        Args:
            parents: [nodes] each node's parent, the leaves first. A root has -1, or itself as in
                Higra. A leaf without a parent is void.
            labels: [nodes] classes. Nodes that the hierarchy lacks get "".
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


def _numbered(groups: Any) -> tuple[list[Any], NDArray[Any]]:
    """The distinct ids in order, and for each leaf its id's place among them, or -1 if void."""
    if _has_names(groups):
        given = [None if _is_void(name) else name for name in groups]
        names = sorted(set(given) - {None}, key=lambda name: (str(type(name)), name))
        number = {name: index for index, name in enumerate(names)}
        return names, np.array([number.get(name, -1) for name in given])
    ids = as_integers(groups, "groups")
    if ids.ndim != 1 or not len(ids) or ids.min() < -1:
        raise StructpredError(
            "groups must give each leaf a name or a number from 0 up, or -1 for void"
        )
    distinct, places = np.unique(ids, return_inverse=True)
    has_void = int(distinct[0] < 0)
    return distinct[has_void:].tolist(), places - has_void


def _has_names(groups: Any) -> bool:
    if hasattr(groups, "__dlpack__") and not isinstance(groups, np.ndarray):
        return False
    try:
        array = np.asarray(groups)
    except ValueError:
        return False
    return array.ndim == 1 and array.size > 0 and array.dtype.kind in "USO"


def _is_void(name: Any) -> bool:
    # NaN and pandas' NA are how a column of names says "none".
    return (
        name is None or str(name) == "-1" or (not isinstance(name, str) and str(name) in _MISSING)
    )


def _by_group(values: Any, groups: list[Any], name: str) -> list[Any]:
    entries = list(values.items() if hasattr(values, "items") else enumerate(values))
    table = dict(entries)
    if clash := [group for group, value in entries if value is not table[group] != value]:
        raise StructpredError(f"{name} has two different entries for group {clash[0]!r}")
    try:
        return [table[group] for group in groups]
    except KeyError as error:
        raise StructpredError(f"{name} has no entry for group {error}") from None


def _is_by_leaf(labels: Any, groups: NDArray[Any], of_leaves: list[Label | None]) -> bool:
    """Whether `labels` makes sense by leaf, and would then mean something else."""
    if isinstance(labels, Mapping) or len(labels) != len(groups):
        return False
    if hasattr(labels, "keys") and list(labels.keys()) != list(range(len(groups))):
        return False
    rows = zip(groups.tolist(), _labels(labels, len(groups), "labels"), of_leaves, strict=True)
    known = [row for row in rows if row[0] >= 0]
    is_steady = len(set(known)) == len({row[0] for row in known}) < len(known)
    return is_steady and any(by_leaf != by_group for _, by_leaf, by_group in known)


def _labels(values: Any, count: int, name: str) -> list[Label | None]:
    labels = [value.item() if hasattr(value, "item") else value for value in values]
    if len(labels) != count:
        raise StructpredError(f"{name} has {len(labels)} entries, but {count} are needed")
    for label in labels:
        if not isinstance(label, str | int | None):
            raise StructpredError(f"{name} must be strings or integers, not {label!r}")
    return labels
