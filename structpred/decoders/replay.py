"""From the merges that a decoder chose to all that training needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structpred.derivation import Derivation
from structpred.errors import StructpredError
from structpred_kernels.records import Merges, Pairs

from .pool import NodePool


def derive(pool: NodePool, chosen: ArrayLike) -> Derivation:
    """The derivation whose merges are the subtrees `chosen`, in that order within each input."""
    search, leaves = pool.search, pool.search.batch.n_leaves
    merged = pool.known(chosen).ravel()
    joins = _join_components(pool, _checked_roots(pool, merged))
    order = np.concatenate([merged, joins])
    order = order[np.argsort(pool.nodes["tree"][order], kind="stable")]
    kept = np.concatenate([np.arange(leaves), order])
    number = np.full(len(pool) + 1, -1, np.int32)  # the last place maps -1 to itself
    number[kept] = np.arange(len(kept))

    put, nodes = search.backend.put, pool.nodes[order]
    merges = Merges(
        put(number[nodes["children"]]),
        put(nodes["score"].copy()),
        put(nodes["wrong"].astype(np.int32)),
        pool.vectors[put(kept)],
    )
    if not search.recording:
        return Derivation(merges, search.empty_pairs(search.backend.ints(0), 0), None, search)
    return Derivation(merges, *_record(pool, merged, number), search)


def _checked_roots(pool: NodePool, merged: NDArray[Any]) -> NDArray[Any]:
    """The roots of the forest that the merges make, which must hold each edge within a tree."""

    def refuse(bad: NDArray[Any], problem: str) -> None:
        if len(bad):
            raise StructpredError(f"a decoder's merges are not a tree: {problem.format(bad[0])}")

    leaves, children = pool.search.batch.n_leaves, pool.nodes["children"][merged]
    refuse(merged[merged < leaves], "{} is a leaf, and not a number that merge gave")
    uses = np.bincount(children.ravel(), minlength=len(pool))
    refuse(np.flatnonzero(uses > 1), "subtree {} is merged twice")
    step = np.full(len(pool), len(merged))
    step[:leaves], step[merged] = -1, np.arange(len(merged))
    refuse(children[step[children] >= step[merged, None]], "subtree {} must come before its parent")
    nodes = np.concatenate([np.arange(leaves), merged])
    roots: NDArray[Any] = nodes[uses[nodes] == 0]
    owner, _ = pool.outlines.listed(roots)
    refuse(roots[owner], "subtree {} is left over, though it touches another")
    return roots


def _join_components(pool: NodePool, roots: NDArray[Any]) -> NDArray[Any]:
    """Joins each input's components one by one, in the order of their lowest leaves."""
    roots = roots[np.argsort(pool.nodes["span"][roots, 0])]
    trees = pool.nodes["tree"][roots]
    rank = np.arange(len(roots)) - np.searchsorted(trees, trees)
    first_join = len(pool)
    for step in range(1, rank.max() + 1):
        at = np.flatnonzero(rank == step)
        roots[at] = pool.join(np.stack([roots[at - 1], roots[at]], axis=1))
    return np.arange(first_join, len(pool))


def _record(pool: NodePool, merged: NDArray[Any], number: NDArray[Any]) -> tuple[Pairs, Any]:
    """Every pair that touches at some step, under the network, and the pair of each edge."""
    nodes, put, trees = pool.nodes, pool.search.backend.put, pool.search.batch.n_trees
    pairs, became, successor = _touching_pairs(pool.edges, merged, nodes["children"][merged])
    order = np.argsort(pool.nodes["tree"][pairs[:, 0]], kind="stable")
    place = np.append(np.argsort(order), -1).astype(np.int32)
    pairs, became = pool.in_best_order(pairs[order]).pairs, became[order]
    pairs[became >= 0] = nodes["children"][became[became >= 0]]  # a tie may have gone either way
    scored = pool.scored(pairs)
    offsets = np.searchsorted(pool.nodes["tree"][pairs[:, 0]], np.arange(trees + 1))
    record = Pairs(
        offsets=offsets.astype(np.int32),
        children=number[pairs],
        node=number[became],
        hidden=scored.hidden,
        span=nodes["span"][pairs, [0, 1]].astype(np.int32, order="C"),
        geometry=scored.geometry,
        left_share=pool.left_share(pairs),
        boundary=scored.boundary,
        successor=place[successor[order]],
    )
    return put(record), put(place[: len(pool.edges)])


def _touching_pairs(
    edges: NDArray[Any], merged: NDArray[Any], children: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The pairs in order, the node that each became, and the pair that took in its edges."""
    pairs: list[list[int]] = edges.tolist()
    around: dict[int, dict[int, int]] = {}  # by region: each neighbor, with their pair
    for pair, (a, b) in enumerate(pairs):
        around.setdefault(a, {})[b] = around.setdefault(b, {})[a] = pair
    became, successor = {}, {}
    for node, (a, b) in zip(merged.tolist(), children.tolist(), strict=True):
        became[around[a].pop(b)] = node
        del around[b][a]
        inherited = around[node] = {}
        for child in (a, b):
            for neighbor, pair in around.pop(child).items():
                del around[neighbor][child]
                if neighbor not in inherited:
                    inherited[neighbor] = around[neighbor][node] = len(pairs)
                    pairs.append([node, neighbor])
                successor[pair] = inherited[neighbor]

    def by_pair(values: dict[int, int]) -> NDArray[Any]:
        return np.array([values.get(pair, -1) for pair in range(len(pairs))], np.int64)

    return np.array(pairs, np.int64).reshape(-1, 2), by_pair(became), by_pair(successor)
