"""What training minimizes. Each loss is a sum over the trees of a batch."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from structpred_kernels.records import Tally

from .backend import Array
from .decoders import Decoder
from .derivation import HELD, Derivation, Search
from .layers import sigmoid
from .registry.settings import Component
from .structures.reference import Reference


class Term(NamedTuple):
    """A part of a loss that depends on the scores of one derivation's pairs."""

    derivation: Derivation
    value: float
    d_scores: Array  # [pairs]


class Loss(Component):
    kind: ClassVar[str] = "loss"
    needs_all_pairs: ClassVar[bool] = False
    # Whether the logistic function of a trained score is the chance of lying in one group.
    gives_probabilities: ClassVar[bool] = False

    @abstractmethod
    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        """Decodes as often as it needs to. Labels are then trained on every term's trees."""


class StructuredMargin(Loss):
    """A correct tree must outscore every other by `kappa` for each wrong merge (Equation 5)."""

    kappa: Annotated[float, Field(gt=0)] = 1.0

    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        xp = search.backend.xp
        violator, correct = decoder.decode(search, self.kappa), decoder.decode(search, HELD)

        def total(derivation: Derivation) -> Array:
            merges = derivation.merges
            scores = xp.where(xp.isneginf(merges.scores), 0, merges.scores).astype(np.float64)
            return _sum_by(search, _tree_of_merge(search), scores + self.kappa * merges.wrong)

        def chosen(derivation: Derivation) -> Array:
            pairs = derivation.pairs
            return (pairs.node >= 0) * (excess > 0)[_owners(search, pairs.offsets[1:])]

        excess = xp.maximum(total(violator) - total(correct), 0)
        return [
            Term(violator, float(excess.sum()), 1.0 * chosen(violator)),
            Term(correct, 0.0, -1.0 * chosen(correct)),
        ]


class MergeLoss(Loss):
    """A logistic loss on every pair scored along the model's own merges.

    The target is the chance that a point from each side lies in one lowest group. Sides that
    share only a higher node below the root get under half of that, so they merge next.
    """

    needs_all_pairs: ClassVar[bool] = True
    gives_probabilities: ClassVar[bool] = True

    size_power: Annotated[float, Field(ge=0)] = 0.5  # pairs weigh as their smaller side to this

    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        xp, reference = search.backend.xp, _reference(search)
        derivation = decoder.decode(search)
        tally, (a, b) = tally_of(search, derivation), derivation.pairs.children.T
        majors = xp.stack([tally.major[a], tally.major[b]], axis=1)
        shared = search.backend.ints(len(a))
        search.backend.kernels.common_ancestors(reference.hierarchy.parent, majors, shared)
        related = xp.where(majors[:, 0] == majors[:, 1], 1, 0.5 * reference.kinship[shared])
        purity = _purity(search, tally)
        targets = related * purity[a] * purity[b]

        smaller = xp.minimum(tally.size[a], tally.size[b])
        weights = (smaller > 0) * smaller**self.size_power
        # A tree weighs as much as it has leaves, however many pairs were scored in it.
        trees = _owners(search, derivation.pairs.offsets[1:])
        totals = xp.maximum(_sum_by(search, trees, weights), 1e-30)
        weights = weights * (xp.diff(search.batch.leaf_offsets) / totals)[trees]

        scores = derivation.pairs.hidden @ search.network.score
        value = float((weights * (xp.logaddexp(0, scores) - targets * scores)).sum())
        return [Term(derivation, value, weights * (sigmoid(scores) - targets))]


def tally_of(search: Search, derivation: Derivation) -> Tally:
    batch, children = search.batch, derivation.merges.children
    return _reference(search).tally(search.backend, batch.leaf_offsets, batch.sizes, children)


def merge_labels(search: Search, derivation: Derivation) -> tuple[Array, Array]:
    """Each merge's class (Equation 12), or -1, and its weight in the loss."""
    xp, reference, leaves = search.backend.xp, _reference(search), search.batch.n_leaves
    tally = Tally(*(values[leaves:] for values in tally_of(search, derivation)))
    weights = xp.isfinite(derivation.merges.scores) & (tally.count > 0)
    if reference.grouped:
        return reference.labels[tally.major], weights * _purity(search, tally)
    whole = tally.count == reference.hierarchy.count[tally.cover]
    empty = reference.empty[_tree_of_merge(search)]
    return xp.where(whole, reference.labels[tally.cover], empty), weights


def _reference(search: Search) -> Reference:
    assert search.reference is not None, "a loss needs correct trees"
    return search.reference


def _purity(search: Search, tally: Tally) -> Array:
    return tally.major_size / search.backend.xp.maximum(tally.size, 1e-30)


def _owners(search: Search, ends: Array) -> Array:
    """The tree of each of the items that end, tree by tree, at `ends`."""
    xp = search.backend.xp
    return xp.searchsorted(ends, xp.arange(int(ends[-1])), side="right")


def _tree_of_merge(search: Search) -> Array:
    offsets = search.batch.leaf_offsets
    return _owners(search, (offsets - search.backend.xp.arange(len(offsets)))[1:])


def _sum_by(search: Search, trees: Array, values: Array) -> Array:
    xp, count = search.backend.xp, search.batch.n_trees
    return xp.bincount(trees, values, minlength=count) if len(trees) else xp.zeros(count)
