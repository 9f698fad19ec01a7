"""Correct trees fitted to their inputs' edges, as packed arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, Backend
from structpred.errors import StructpredError
from structpred_kernels import cpu, host
from structpred_kernels.records import Hierarchy, Tally

from .correct import EMPTY, CorrectTrees, Label
from .inputs import Input


class Reference(NamedTuple):
    """Nodes are numbered as all leaves, then all inner nodes."""

    hierarchy: Hierarchy
    labels: Array  # [nodes]: a class's number, or -1
    relative_depth: Array  # [nodes]: 0 at a root, and up to 1 with depth
    tags: Array  # [leaves]
    reach: Array  # [leaves, 2]: the furthest end of a right span from the leaf, and start to it
    empty: Array  # [trees]: the class of nodes that the reference lacks, or -1
    grouped: bool

    def tally(self, backend: Backend, leaf_offsets: Array, sizes: Array, children: Array) -> Tally:
        """What each node of these predicted trees holds of the reference."""
        nodes, ints, floats = len(sizes) + len(children), backend.ints, backend.floats
        tally = Tally(
            cover=ints(nodes),
            count=ints(nodes),
            size=floats(nodes),
            major=ints(nodes),
            major_size=floats(nodes),
        )
        backend.kernels.tally(self.hierarchy, leaf_offsets, sizes, children, tally)
        return tally


def resolve(
    item: Input,
    correct: CorrectTrees,
    classes: Mapping[Any, int] | None = None,
    tags: Mapping[Any, int] | None = None,
) -> Reference:
    """The reference of one input. `classes` and `tags` number the labels that are to be learned."""
    leaves, old = len(item), correct.parents
    if correct.n_leaves != leaves:
        raise StructpredError(
            f"an input has {leaves} leaves, but its correct trees have {correct.n_leaves}"
        )
    known = old[:leaves] >= 0
    edges = item.edges[known[item.edges].all(axis=1)]
    owners = _common_ancestors(old, edges)
    order = np.argsort(owners, kind="stable")
    parent, origin = host.connect(old, leaves, edges[order], owners[order])

    count = np.zeros(len(parent), np.int32)
    count[:leaves] = known
    host.sum_up(parent, count)
    above = parent[:leaves]
    accompanied = (above >= 0) & (origin[above] == old[:leaves])
    group = np.where(known, np.where(accompanied, above, np.arange(leaves)), -1).astype(np.int32)
    depth = (old >= 0).astype(np.int32)
    host.sum_down(old, depth)

    labelled = classes and correct.labels is not None and not correct.grouped
    return Reference(
        Hierarchy(parent, count, group),
        labels=_numbers(correct.labels, classes, len(old))[origin],
        relative_depth=(depth[origin] / max(depth.max() - 1, 1)).astype(np.float32),
        tags=_numbers(correct.tags, tags, leaves),
        reach=_reach(parent, count, known) if item.is_chain else np.empty((0, 2), np.int32),
        empty=np.full(1, classes.get(EMPTY, -1) if classes and labelled else -1, np.int32),
        grouped=correct.grouped,
    )


def pack_references(references: Sequence[Reference]) -> Reference:
    """One reference for a batch, from those of its inputs or of smaller batches."""
    leaves = np.array([len(r.tags) for r in references])
    inner = np.array([len(r.labels) for r in references]) - leaves
    tree = np.repeat(np.arange(len(references)), leaves + inner)
    first_node = np.cumsum(leaves + inner) - leaves - inner
    is_inner = np.arange(len(tree)) - first_node[tree] >= leaves[tree]
    order = np.argsort(is_inner, kind="stable")
    number = np.argsort(order)

    def renumber(nodes: Any, trees: Any) -> Any:
        return np.where(nodes >= 0, number[nodes + first_node[trees]], -1).astype(np.int32)

    parent, count, group = map(np.concatenate, zip(*(r.hierarchy for r in references), strict=True))
    first_leaves = (np.cumsum(leaves) - leaves).tolist()
    return Reference(
        Hierarchy(renumber(parent, tree)[order], count[order], renumber(group, tree[~is_inner])),
        labels=np.concatenate([r.labels for r in references])[order],
        relative_depth=np.concatenate([r.relative_depth for r in references])[order],
        tags=np.concatenate([r.tags for r in references]),
        reach=np.concatenate(
            [r.reach + at for r, at in zip(references, first_leaves, strict=True)]
        ),
        empty=np.concatenate([r.empty for r in references]),
        grouped=references[0].grouped,
    )


def _common_ancestors(parent: Array, pairs: Array) -> Array:
    out = np.empty(len(pairs), np.int32)
    cpu.common_ancestors(parent, pairs.astype(np.int32), out)
    return out


def _numbers(
    labels: Sequence[Label | None] | None, numbers: Mapping[Any, int] | None, count: int
) -> Array:
    if labels is None or not numbers:
        return np.full(count, -1, np.int32)
    return np.array([numbers.get(label, -1) for label in labels], np.int32)


def _reach(parent: Array, count: Array, known: Array) -> Array:
    """A span is right where it stays inside the lowest nodes over the gaps at its two ends."""
    places = np.flatnonzero(known)
    start = np.full(len(parent), len(places), np.int32)  # counted in leaves that are not void
    start[places] = np.arange(len(places))
    host.min_up(parent, start)
    over = _common_ancestors(parent, np.stack([places[:-1], places[1:]], axis=1))
    starts = np.concatenate([[0], start[over], [0]])
    stops = np.concatenate([[len(places)], start[over] + count[over], [len(places)]])
    through = np.cumsum(known)
    last = np.append(places, len(known))[stops[through - known]] - 1
    first = np.append(-1, places)[starts[through]] + 1
    return np.stack([last, first], axis=1).astype(np.int32)
