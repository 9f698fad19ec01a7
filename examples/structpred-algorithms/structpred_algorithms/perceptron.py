"""The structured perceptron."""

import structpred as sp
from structpred.derivation import HELD, Search
from structpred.losses import Term


class Perceptron(sp.Loss):
    """Where a wrong tree is predicted over the best correct one, lowers it and raises that."""

    def terms(self, decoder: sp.Decoder, search: Search) -> list[Term]:
        predicted, correct = decoder.decode(search), decoder.decode(search, HELD)
        lead = predicted.tree_scores - correct.tree_scores
        mistaken = (search.sum_by_tree(predicted.wrong) > 0) & (lead > 0)
        slopes = 1.0 * mistaken[search.tree_of_merge]
        return [
            Term(predicted, (lead * mistaken).sum(), d_merge_scores=slopes, learns_labels=False),
            Term(correct, d_merge_scores=-slopes),
        ]
