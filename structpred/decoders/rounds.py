"""Greedy parsing for one huge graph on a GPU, where `Greedy` would keep just one block busy."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from structpred.backend import Array
from structpred.derivation import Activations, Derivation, Search, activate
from structpred_kernels.records import LOG_SCALE, Merges

from .greedy import Greedy

EDGES_AT_A_TIME = 1 << 18


class Rounds(Greedy):
    """Merges, round after round, all pairs that are each other's best and score above `floor`.

    It hands over to `Greedy` once a round merges under `least_share` of the regions. Training,
    chains and batches of several graphs, which are parallel already, use `Greedy` throughout.
    """

    floor: float = 0.0  # under MergeLoss, an even chance
    least_share: Annotated[float, Field(gt=0, le=1)] = 0.005

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        batch, xp = search.batch, search.backend.xp
        if search.recording or batch.is_chain or batch.n_trees > 1:
            return super().decode(search, cost)
        merges, written = search.empty_merges(), 0
        level = _Level(search, xp.arange(batch.n_leaves, dtype=np.int32))
        while len(level.search.batch.edges):
            count = level.merge_mutual_best(self.floor, merges, written)
            written += count
            if count < self.least_share * len(level.nodes):
                break
        rest = super().decode(level.search, cost)
        first = batch.n_leaves + written
        nodes = xp.concatenate([level.nodes, xp.arange(first, len(merges.vectors), dtype=np.int32)])
        merges.children[written:] = nodes[rest.merges.children]
        merges.scores[written:], merges.wrong[...] = rest.merges.scores, 0
        merges.vectors[first:] = rest.merges.vectors[len(level.nodes) :]
        return rest._replace(merges=merges)


@dataclass
class _Level:
    """The regions after some rounds, as the leaves of a smaller search."""

    search: Search
    nodes: Array
    # By edge, in the order that scored better; NaN until the edge is scored.
    scores: Array = None

    def merge_mutual_best(self, floor: float, merges: Merges, written: int) -> int:
        backend, batch, network = self.search.backend, self.search.batch, self.search.network
        xp, vectors = backend.xp, self.search.activations.leaves
        perimeters = xp.bincount(
            batch.edges.ravel(), xp.repeat(batch.boundaries, 2), batch.n_leaves
        )
        projected = (vectors @ network.compose).reshape(len(vectors), 2, -1)

        def hidden(edges: Array, ends: Array) -> Array:
            boundaries = batch.boundaries[edges, None]
            logs = LOG_SCALE * xp.log(xp.concatenate([batch.sizes[ends], boundaries], axis=1))
            shape = xp.concatenate([logs, boundaries / perimeters[ends]], axis=1).astype(np.float32)
            x = projected[ends[:, 0], 0] + projected[ends[:, 1], 1] + shape @ network.geometry
            return activate(network, x + self.search.activations.context[edges])

        ends = batch.edges.copy()
        scores = xp.full(len(ends), np.nan, np.float32) if self.scores is None else self.scores
        unscored = xp.flatnonzero(xp.isnan(scores))
        for start in range(0, len(unscored), EDGES_AT_A_TIME):
            part = unscored[start : start + EDGES_AT_A_TIME]
            forward, backward = (
                hidden(part, e) @ network.score for e in (ends[part], ends[part][:, ::-1])
            )
            scores[part] = xp.maximum(forward, backward)
            ends[part] = xp.where((backward > forward)[:, None], ends[part][:, ::-1], ends[part])

        ranked = xp.argsort(-scores)
        _, first_mention = xp.unique(ends[ranked].ravel(), return_index=True)
        chosen = ranked[xp.flatnonzero(xp.bincount(first_mention // 2) == 2)]
        chosen = chosen[scores[chosen] > floor]
        (a, b), count = ends[chosen].T, len(chosen)
        share = (batch.sizes[a] / (batch.sizes[a] + batch.sizes[b]))[:, None]
        parents = hidden(chosen, ends[chosen])
        parents += network.carry * (share * vectors[a] + (1 - share) * vectors[b] - parents)
        first = len(merges.vectors) - len(merges.children) + written
        merges.children[written : written + count] = self.nodes[ends[chosen]]
        merges.scores[written : written + count] = scores[chosen]
        merges.vectors[first : first + count] = parents
        self.nodes[a] = xp.arange(first, first + count, dtype=np.int32)
        self._contract(a, b, ends, scores, merges.vectors)
        return count

    def _contract(self, a: Array, b: Array, ends: Array, scores: Array, vectors: Array) -> None:
        """Folds each region `b` into its `a`, and pools the edges that then coincide."""
        backend, batch, start = self.search.backend, self.search.batch, self.search.activations
        xp = backend.xp
        changed = xp.zeros(batch.n_leaves, bool)
        changed[b] = True
        self.nodes, number = self.nodes[~changed], xp.cumsum(~changed) - 1
        number[b], changed[a], count = number[a], True, len(self.nodes)
        scores[changed[ends].any(axis=1)] = np.nan
        ends = number[ends]
        outer = xp.flatnonzero(ends[:, 0] != ends[:, 1])
        keys = (ends.min(axis=1) * count + ends.max(axis=1))[outer]
        _, first, pooled = xp.unique(keys, return_index=True, return_inverse=True)

        def add_up(rows: int, targets: Array, x: Array, *more: Array) -> Array:
            return backend.add_rows(backend.zeros(rows, x.shape[1]), targets, x, *more)

        boundaries = add_up(len(first), pooled, batch.boundaries[:, None], outer)[:, 0]
        shares = batch.boundaries[outer] / boundaries[pooled]
        context = add_up(len(first), pooled, start.context, outer, shares)
        self.scores = scores[outer[first]]
        smaller = batch._replace(
            leaf_offsets=xp.array([0, count], np.int32),
            edge_offsets=xp.array([0, len(first)], np.int32),
            sizes=add_up(count, number, batch.sizes[:, None])[:, 0],
            edges=ends[outer[first]].astype(np.int32),
            boundaries=boundaries,
        )
        activations = Activations(vectors[self.nodes], context, start.outer)
        self.search = replace(self.search, batch=smaller, activations=activations)
