"""The loss with which Socher's released code pre-trains the network."""

import structpred as sp
from structpred.derivation import HELD, Search
from structpred.losses import Term


class TripleHinge(sp.Loss):
    """A leaf must score 1 more with each neighbor in its group than with each outside it."""

    needs_all_pairs = True

    def terms(self, decoder: sp.Decoder, search: Search) -> list[Term]:
        assert search.reference is not None
        xp, edges = search.backend.xp, search.batch.edges
        derivation = decoder.decode(search, HELD)  # labels are then trained on a correct tree
        scores = derivation.pairs.hidden @ search.network.score
        groups = search.reference.hierarchy.group[edges]
        solid, inside = (groups >= 0).all(axis=1), groups[:, 0] == groups[:, 1]
        good, bad = (xp.flatnonzero((solid & side).repeat(2)) for side in (inside, ~inside))
        if not len(good) or not len(bad):
            return [Term(derivation, 0.0, xp.zeros_like(scores))]

        # Join the two lists of edge ends on their leaf.
        leaf_of_end = edges.ravel()
        bad = bad[xp.argsort(leaf_of_end[bad])]
        first, last = (
            xp.searchsorted(leaf_of_end[bad], leaf_of_end[good], side=side)
            for side in ("left", "right")
        )
        ends = xp.cumsum(last - first)
        triples = xp.arange(int(ends[-1]))
        owner = xp.searchsorted(ends, triples, side="right")
        better = derivation.pair_of_edge[good[owner] // 2]
        worse = derivation.pair_of_edge[bad[last[owner] - ends[owner] + triples] // 2]

        shortfall = xp.maximum(1 - scores[better] + scores[worse], 0)
        weight = search.batch.n_leaves / max(
            len(triples), 1
        )  # in all, as much as the leaves' labels
        slopes = (weight * (shortfall > 0))[:, None]
        d_scores = search.backend.add_rows(search.backend.zeros(len(scores), 1), worse, slopes)
        search.backend.add_rows(d_scores, better, -slopes)
        return [Term(derivation, weight * float(shortfall.sum()), d_scores[:, 0])]
