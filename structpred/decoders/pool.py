"""Subtrees under the network: the bookkeeping on the host, the vectors on the device."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structpred.backend import Array, namespace, to_numpy
from structpred.derivation import Search, hidden_vectors, pair_geometry, parent_vectors, scores_of
from structpred.errors import StructpredError
from structpred_kernels.records import VOID, WRONG, Hierarchy

from .outlines import Outlines, grown

_NODE = np.dtype(
    [
        ("children", np.int64, 2),
        ("score", np.float32),
        ("wrong", bool),
        ("tree", np.int64),
        ("span", np.int64, 2),  # the lowest and the highest leaf
        ("size", np.float32),
        ("perimeter", np.float32),
        ("assembling", np.int64),  # the correct node that it is a part of, WRONG or VOID
        ("count", np.int64),  # of its leaves that are not void
    ]
)


class Scored(NamedTuple):
    """Ordered pairs under the network. `geometry` and `hidden` are on the device."""

    pairs: NDArray[Any]
    boundary: NDArray[Any]
    scores: NDArray[Any]
    geometry: Array
    hidden: Array


class NodePool:
    """The leaves of a search, and every subtree that has been built on them."""

    def __init__(self, search: Search) -> None:
        batch, leaves = search.batch, search.batch.n_leaves
        self.edges: NDArray[np.int64] = to_numpy(batch.edges).astype(np.int64)
        self.search, self._count = search, leaves
        self._boundaries = to_numpy(batch.boundaries)
        self.outlines = Outlines(self.edges, leaves)
        self.nodes = nodes = np.zeros(leaves, _NODE)
        nodes["children"], nodes["span"] = -1, np.arange(leaves)[:, None]
        nodes["tree"], nodes["size"] = to_numpy(batch.tree_of_leaf), to_numpy(batch.sizes)
        nodes["perimeter"] = np.bincount(self.edges.ravel(), self._boundaries.repeat(2), leaves)
        nodes["assembling"] = VOID
        if search.reference is not None:
            self._correct = Hierarchy(*map(to_numpy, search.reference.hierarchy))
            nodes["count"] = self._correct.group >= 0
            nodes["assembling"] = np.where(nodes["count"], self._correct.parent[:leaves], VOID)
        self.vectors = search.activations.leaves
        self._projected = self._project(self.vectors, nodes["span"])

    def __len__(self) -> int:
        return self._count

    def known(self, nodes: ArrayLike) -> NDArray[np.int64]:
        """`nodes` as an array, refused unless each is in the pool."""
        numbers = np.asarray(nodes, np.int64)
        if numbers.size and not 0 <= numbers.min() <= numbers.max() < len(self):
            bad = numbers[(numbers < 0) | (numbers >= len(self))][0]
            raise StructpredError(f"a decoder named subtree {bad}, but there are {len(self)}")
        return numbers

    def is_wrong(self, pairs: NDArray[Any]) -> NDArray[np.bool_]:
        a, b = self.nodes["assembling"][pairs].T
        return (a != VOID) & (b != VOID) & ((a != b) | (a == WRONG))  # type: ignore[no-any-return]

    def in_best_order(self, pairs: NDArray[Any]) -> Scored:
        if self.search.batch.is_chain:
            first = self.nodes["span"][pairs, 0]
            return self.scored(np.where(first[:, :1] < first[:, 1:], pairs, pairs[:, ::-1]))
        both, count = self.scored(np.concatenate([pairs, pairs[:, ::-1]])), len(pairs)
        better = np.arange(count) + count * (both.scores[count:] > both.scores[:count])
        return Scored(*(values[namespace(values).asarray(better)] for values in both))

    def scored(self, pairs: NDArray[Any]) -> Scored:
        backend, network = self.search.backend, self.search.network
        owner, edge = self.outlines.shared(pairs)
        lengths = self._boundaries[edge]
        boundary = np.bincount(owner, lengths, len(pairs)).astype(np.float32)
        sizes, perimeters = self.nodes["size"][pairs], self.nodes["perimeter"][pairs]
        geometry = pair_geometry(sizes, perimeters, np.where(boundary > 0, boundary, 1))
        owner, edge, shares, geometry, (a, b) = backend.put(
            (owner, edge, lengths / boundary[owner], geometry, pairs.T)
        )
        context = backend.zeros(len(pairs), network.width)
        backend.add_rows(context, owner, self.search.activations.context, edge, shares)
        left, right = self._projected[a, 0], self._projected[b, 1]
        hidden = hidden_vectors(network, left, right, context, geometry)
        scores = np.where(boundary > 0, to_numpy(scores_of(network, hidden)), -np.inf)
        return Scored(pairs, boundary, scores, geometry, hidden)

    def left_share(self, pairs: NDArray[Any]) -> Array:
        sizes = self.nodes["size"][pairs]
        return self.search.backend.put(sizes[:, 0] / sizes.sum(axis=1))

    def join(self, pairs: NDArray[Any]) -> NDArray[np.int64]:
        """Joins components. The network has no say: the vector is the children's mean."""
        nothing = np.zeros(len(pairs), np.float32)
        hidden = self.search.backend.zeros(len(pairs), self.search.network.width)
        return self.add(Scored(pairs, nothing, nothing - np.inf, None, hidden), joining=True)

    def add(self, scored: Scored, joining: bool = False) -> NDArray[np.int64]:
        pairs, network = scored.pairs, self.search.network
        sides, new = self.nodes[pairs], np.zeros(len(pairs), _NODE)
        new["children"], new["score"], new["tree"] = pairs, scored.scores, sides["tree"][:, 0]
        new["span"][:, 0] = sides["span"][..., 0].min(axis=1)
        new["span"][:, 1] = sides["span"][..., 1].max(axis=1)
        new["size"], new["count"] = sides["size"].sum(axis=1), sides["count"].sum(axis=1)
        new["perimeter"] = sides["perimeter"].sum(axis=1) - 2 * scored.boundary
        new["wrong"] = self.is_wrong(pairs) & (not joining)
        new["assembling"] = np.where(new["wrong"], WRONG, sides["assembling"].max(axis=1))
        if self.search.reference is not None:
            # Once a correct node has all its leaves, it is a part of its parent.
            node, both_count = new["assembling"], (sides["assembling"] >= 0).all(axis=1)
            finished = both_count & ~new["wrong"] & (new["count"] == self._correct.count[node])
            node[finished] = self._correct.parent[node[finished]]

        a, b = self.search.backend.put(pairs.T)
        network = network._replace(carry=np.float32(1)) if joining else network
        share = self.left_share(pairs)
        vectors = parent_vectors(network, scored.hidden, self.vectors[a], self.vectors[b], share)
        first = len(self)
        self.nodes = grown(self.nodes, first, new)
        self.vectors = grown(self.vectors, first, vectors)
        self._projected = grown(self._projected, first, self._project(vectors, new["span"]))
        self.outlines.add_unions(pairs)
        self._count += len(pairs)
        return np.arange(first, len(self))

    def _project(self, vectors: Array, spans: NDArray[Any]) -> Array:
        """[nodes, 2, n]: what each node brings to a pair as the left child, and as the right."""
        search = self.search
        projected = search.backend.product(vectors, search.network.compose)
        projected = projected.reshape(-1, 2, search.network.width)
        if search.batch.is_chain:
            for side, leaves in enumerate(search.backend.put(spans.T)):
                projected[:, side] += search.activations.outer[leaves, side]
        return projected
