"""The network and the correct trees as plain float64 loops, and every tree by brute force.

A tree here is a leaf's number or a pair of trees. All of it is for a handful of leaves.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from structpred.backend import to_numpy
from structpred.derivation import Search
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Chain, Input
from structpred_kernels.records import LOG_SCALE

Nested: TypeAlias = "int | tuple[Nested, Nested]"


def leaves_of(tree: Nested) -> frozenset[int]:
    return frozenset([tree]) if isinstance(tree, int) else leaves_of(tree[0]) | leaves_of(tree[1])


def merges_of(tree: Nested) -> list[tuple[Nested, Nested]]:
    return [] if isinstance(tree, int) else [*merges_of(tree[0]), *merges_of(tree[1]), tree]


def components(item: Input, leaves: frozenset[int]) -> set[frozenset[int]]:
    parts = {frozenset([leaf]) for leaf in leaves}
    for edge in map(frozenset, item.edges.tolist()):
        if edge <= leaves:
            touching = {part for part in parts if part & edge}
            parts = (parts - touching) | {frozenset().union(*touching)}
    return parts


def enumerate_trees(item: Input, leaves: frozenset[int] | None = None) -> Iterator[Nested]:
    """Lists every tree over a small, connected input.

    Args:
        item: A graph or a chain. A graph's trees come in both orders of every merge.
        leaves: The leaves to build on; by default, all.

    Yields:
        Trees, each a leaf's number or a pair of trees.
    """
    leaves = frozenset(range(len(item))) if leaves is None else leaves
    if len(leaves) == 1:
        yield from leaves
    for size in range(1, len(leaves)):
        for left in map(frozenset, combinations(sorted(leaves), size)):
            right = leaves - left
            in_order = not isinstance(item, Chain) or max(left) < min(right)
            if in_order and len(components(item, left)) == len(components(item, right)) == 1:
                yield from (
                    (a, b)
                    for a in enumerate_trees(item, left)
                    for b in enumerate_trees(item, right)
                )


class PlainReference:
    def __init__(self, item: Input, correct: CorrectTrees) -> None:
        self.known = frozenset(leaf for leaf in range(len(item)) if correct.parents[leaf] >= 0)
        below: dict[int, set[int]] = {}
        for leaf in self.known:
            node = correct.parents[leaf]
            while correct.parents[node] >= 0:  # the root is never split: void may bridge it
                below.setdefault(node, set()).add(leaf)
                node = correct.parents[node]
        self.sets = {part for own in below.values() for part in components(item, frozenset(own))}

    def crosses(self, tree: Nested) -> bool:
        own = leaves_of(tree) & self.known
        return any(own & other and not (own <= other or other <= own) for other in self.sets)

    def is_wrong(self, merge: tuple[Nested, Nested]) -> bool:
        """Equation 3: a wrong merge makes its ancestors wrong, but taking in void is free."""
        both_count = all(leaves_of(side) & self.known for side in merge)
        return both_count and any(map(self.crosses, merges_of(merge)))


class PlainNetwork:
    """The network of a search, over one input of its batch."""

    def __init__(self, search: Search, index: int) -> None:
        def plain(array: Any) -> Any:
            return to_numpy(array).astype(np.float64)

        batch, network = search.batch, search.network
        leaves = slice(*to_numpy(batch.leaf_offsets)[index : index + 2])
        edges = slice(*to_numpy(batch.edge_offsets)[index : index + 2])
        self.compose, self.weights, self.geometry = map(plain, network[:3])
        self.gain, self.carry, self.is_chain = network.gain, network.carry, batch.is_chain
        vectors, context, outer = map(plain, search.activations)
        self.leaves, self.context, self.outer = vectors[leaves], context[edges], outer[leaves]
        self.sizes, self.boundaries = plain(batch.sizes)[leaves], plain(batch.boundaries)[edges]
        self.edges = (to_numpy(batch.edges)[edges] - leaves.start).tolist()
        self._vectors: dict[Nested, Any] = {}

    def between(self, a: frozenset[int], b: frozenset[int]) -> list[int]:
        return [e for e, ends in enumerate(self.edges) if a & set(ends) and b & set(ends)]

    def hidden(self, merge: tuple[Nested, Nested]) -> Any:
        a, b = map(leaves_of, merge)
        shared, width = self.between(a, b), len(self.weights)
        boundary, everything = self.boundaries[shared].sum(), frozenset(range(len(self.sizes)))
        logs = [LOG_SCALE * math.log(x) for x in (self._size(a), self._size(b), boundary)]
        shares = [boundary / self.boundaries[self.between(s, everything - s)].sum() for s in (a, b)]
        x = (
            self.vector(merge[0]) @ self.compose[:, :width]
            + self.vector(merge[1]) @ self.compose[:, width:]
            + self.boundaries[shared] @ self.context[shared] / boundary
            + np.array(logs + shares) @ self.geometry
            + (self.outer[min(a), 0] + self.outer[max(b), 1] if self.is_chain else 0)
        )
        return np.tanh(x) if self.gain == 1 else 1 / (1 + np.exp(-x))

    def vector(self, tree: Nested) -> Any:
        if isinstance(tree, int):
            return self.leaves[tree]
        if tree not in self._vectors:
            sizes = [self._size(leaves_of(side)) for side in tree]
            mean = np.average([self.vector(side) for side in tree], axis=0, weights=sizes)
            carry = self.carry if self.between(*map(leaves_of, tree)) else 1
            self._vectors[tree] = (
                mean if carry == 1 else carry * mean + (1 - carry) * self.hidden(tree)
            )
        return self._vectors[tree]

    def score(self, merge: tuple[Nested, Nested]) -> float:
        touching = self.between(*map(leaves_of, merge))
        return float(self.weights @ self.hidden(merge)) if touching else -math.inf

    def _size(self, leaves: frozenset[int]) -> float:
        return float(self.sizes[list(leaves)].sum())
