"""Cutting a large training example into patches.

Training holds about ten times the memory of prediction for each leaf. Patches bound that, and
let one graph use many cores and give many steps in an epoch.
"""

import copy
from collections.abc import Iterator

import numpy as np

from structpred.backend import Array, namespace
from structpred_kernels.patches import grow_patches

from .correct import CorrectTrees
from .inputs import Input

# Both count leaves and edges together.
LARGEST_WHOLE, PATCH_SIZE = 200_000, 32_000


def patches_of(item: Input, correct: CorrectTrees) -> Iterator[tuple[Input, CorrectTrees]]:
    """The example itself, or its parts if it is large. Edges between parts are left out."""
    if len(item) + len(item.edges) <= LARGEST_WHOLE:
        yield item, correct
        return
    patch = _patch_of_each_leaf(item)
    count, (u, v) = int(patch.max()) + 1, item.edges.T
    inner = np.flatnonzero(patch[u] == patch[v])
    number = np.empty(len(item), np.int32)  # within its patch
    for leaves, edges in zip(_members(patch, count), _members(patch[u[inner]], count), strict=True):
        number[leaves] = np.arange(len(leaves))
        yield _part_of_input(item, leaves, inner[edges], number), _part_of_trees(correct, leaves)


def _patch_of_each_leaf(item: Input) -> Array:
    from scipy.sparse import coo_array

    ends = item.edges.ravel(), item.edges[:, ::-1].ravel()
    adjacency = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(item),) * 2).tocsr()
    return grow_patches(adjacency.indptr, adjacency.indices, PATCH_SIZE)


def _members(owners: Array, count: int) -> list[Array]:
    """For each owner, the places where it occurs, in order."""
    ends = np.cumsum(np.bincount(owners, minlength=count))
    return np.split(np.argsort(owners, kind="stable"), ends[:-1])


def _part_of_input(item: Input, leaves: Array, edges: Array, number: Array) -> Input:
    part = copy.copy(item)
    for rows, names in (
        (leaves, ("features", "lookups", "sizes")),
        (edges, ("edge_features", "boundaries")),
    ):
        for name in names:
            if (values := getattr(item, name)) is not None:
                setattr(part, name, values[namespace(values).asarray(rows)])
    part.edges = number[item.edges[edges]]
    return part


def _part_of_trees(correct: CorrectTrees, leaves: Array) -> CorrectTrees:
    """The hierarchy over some of the leaves. Nodes keep their order, so parents stay above."""
    root, above, level = len(correct.parents) - 1, set[int](), leaves
    while len(level):
        level = np.array(list(set(correct.parents[level].tolist()) - above - {-1}), np.int64)
        above.update(level.tolist())
    nodes = np.concatenate([leaves, sorted(above | {root})])
    parents = correct.parents[nodes]
    labels, tags = correct.labels, correct.tags
    return CorrectTrees(
        len(leaves),
        np.where(parents >= 0, np.searchsorted(nodes, parents), -1).astype(np.int32),
        None if labels is None else [labels[node] for node in nodes.tolist()],
        None if tags is None else [tags[leaf] for leaf in leaves.tolist()],
        correct.grouped,
    )
