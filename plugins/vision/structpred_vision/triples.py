"""The loss with which Socher's released code pre-trains the network."""

import structpred as sp
from structpred.derivation import HELD, Search
from structpred.losses import Term


class TripleHinge(sp.Loss):
    """A leaf must score 1 more with each neighbor in its group than with each outside it.

    In all, the triples weigh as much as the leaves' labels. Labels are learned on a correct tree.
    """

    needs_all_pairs = True

    def terms(self, decoder: sp.Decoder, search: Search) -> list[Term]:
        backend, xp, edges = search.backend, search.backend.xp, search.batch.edges
        derivation = decoder.decode(search, HELD)
        groups = search.groups[edges]
        known, inside = (groups >= 0).all(axis=1), groups[:, 0] == groups[:, 1]
        # A triple falls short where an outside score is above an inside score less 1. With each
        # leaf's edges in that order, running counts find all such triples without listing them.
        levels = derivation.pair_scores[derivation.pair_of_edge] - inside
        order = xp.lexsort(xp.stack([levels.repeat(2), edges.ravel()]))
        edge, leaf = order // 2, edges.ravel()[order]
        first, end = (xp.searchsorted(leaf, leaf, side=side) for side in ("left", "right"))
        is_inside, is_outside = (known & inside)[edge], (known & ~inside)[edge]
        insiders, outsiders = (
            xp.concatenate([xp.zeros(1), xp.cumsum(marks)]) for marks in (is_inside, is_outside)
        )
        slopes = is_outside * (insiders[:-1] - insiders[first])
        slopes -= is_inside * (outsiders[end] - outsiders[1:])
        triples = (is_inside * (outsiders[end] - outsiders[first])).sum()
        slopes *= search.batch.n_leaves / xp.maximum(triples, 1)

        d_scores = backend.zeros(len(derivation.pair_scores), 1)
        backend.add_rows(d_scores, derivation.pair_of_edge[edge], slopes[:, None])
        return [Term(derivation, (slopes * levels[edge]).sum(), d_pair_scores=d_scores[:, 0])]
