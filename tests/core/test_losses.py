"""The values of the losses against enumeration, and what a loss can tell the core."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import structpred as sp
from structpred.losses import Term
from structpred.model import fitting
from structpred.testing import enumerate_trees
from structpred.testing.cases import Case
from structpred.testing.plain import (
    PlainNetwork,
    PlainReference,
    components,
    leaves_of,
    merges_of,
)
from structpred.training import minimize
from structpred_vision.triples import TripleHinge


def value(case):
    settings = case.schema.settings
    return float(sum(t.value for t in settings.loss.terms(settings.decoder, case.search())))


def in_better_order(network, pair):
    return pair if network.is_chain else max(pair, pair[::-1], key=network.score)


class Exhaustive(sp.Decoder):
    """Tries every order of merges."""

    def choose(self, subtrees, cost):
        @cache
        def step(pair):
            gain = subtrees.score([pair])[0] + cost * subtrees.is_wrong([pair])[0]
            return gain, int(subtrees.merge([pair])[0]) if gain > -np.inf else None

        @cache
        def best(regions):
            options = [
                (gain + total, [node, *merges])
                for pair in itertools.combinations(sorted(regions), 2)
                for gain, node in [step(pair)]
                if node is not None
                for total, merges in [best(regions - set(pair) | {node})]
            ]
            return max(options, default=(0, []))

        return best(frozenset(range(subtrees.n_leaves)))[1]


@pytest.mark.parametrize("awkward", [False, True])
def test_the_margin_of_chains_is_that_of_all_their_trees(device, awkward):
    settings = {"decoder": sp.Beam(k=14), "loss": sp.StructuredMargin(kappa=0.7)}
    case = Case.random([6, 1, 5, 6, 3], settings, device, 2, chain=True, awkward=awkward)
    search, expected = case.search(), 0
    for index, (item, correct) in enumerate(zip(case.inputs, case.correct, strict=True)):
        network, reference = PlainNetwork(search, index), PlainReference(item, correct)
        trees = [
            (sum(map(network.score, merges)), sum(map(reference.crosses, merges)))
            for merges in map(merges_of, enumerate_trees(item))
        ]
        expected += max(score + 0.7 * wrong for score, wrong in trees)
        expected -= max(score for score, wrong in trees if not wrong)
    assert expected > 1
    assert value(case) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_margin_of_a_graph_is_that_of_all_its_trees(device, seed):
    settings = {"decoder": Exhaustive(), "loss": sp.StructuredMargin(kappa=0.7)}
    case = Case.random([5], settings, device, seed)
    network = PlainNetwork(case.search(), 0)
    reference = PlainReference(case.inputs[0], case.correct[0])
    trees = [
        (sum(map(network.score, merges)), sum(map(reference.is_wrong, merges)))
        for merges in map(merges_of, enumerate_trees(case.inputs[0]))
        if all(in_better_order(network, merge) == merge for merge in merges)
    ]
    expected = max(s + 0.7 * wrong for s, wrong in trees) - max(s for s, w in trees if not w)
    assert expected > 0.5
    assert value(case) == pytest.approx(expected, abs=1e-3)


def pairs_along_greedy(network):
    regions, seen = list(range(len(network.sizes))), {}
    while pairs := [
        in_better_order(network, pair)
        for pair in itertools.combinations(sorted(regions, key=lambda r: min(leaves_of(r))), 2)
        if network.between(*map(leaves_of, pair))
    ]:
        seen |= dict.fromkeys(pairs)
        best = max(pairs, key=network.score)
        regions = [region for region in regions if region not in best] + [best]
    return list(seen)


def plain_merge_loss(network, item, correct, power):
    def part(leaf, depth):
        """The connected part of the leaf's group (depth 1), or of the larger group above it."""

        def above(node):
            for _ in range(depth):
                node = correct.parents[node]
            return node

        members = frozenset(other for other in known if above(other) == above(leaf))
        return next(each for each in components(item, members) if leaf in each)

    def size(tree):
        return sum(network.sizes[leaf] for leaf in leaves_of(tree) & known)

    def main_group(tree):
        """A leaf of it, and the size that is known to be in it."""
        if isinstance(tree, int):
            return tree, size(tree)
        (a, of_a), (b, of_b) = sorted(map(main_group, tree), key=lambda side: -side[1])
        return a, of_a + of_b * (of_b > 0 and part(a, 1) == part(b, 1))

    known = {leaf for leaf in range(len(item)) if correct.parents[leaf] >= 0}
    losses, weights = [], []
    for pair in pairs_along_greedy(network):
        if min(map(size, pair)) > 0:
            (a, of_a), (b, of_b) = map(main_group, pair)
            related = 1 if part(a, 1) == part(b, 1) else 0.25 * (part(a, 2) == part(b, 2))
            target = related * of_a / size(pair[0]) * of_b / size(pair[1])
            chance = 1 / (1 + np.exp(-network.score(pair)))
            losses.append(-target * np.log(chance) - (1 - target) * np.log(1 - chance))
            weights.append(min(map(size, pair)) ** power)
    return len(item) * np.average(losses, weights=weights) if losses else 0


@pytest.mark.parametrize("power", [0, 0.5])
@pytest.mark.parametrize("awkward", [False, True])
def test_the_merge_loss_is_that_of_all_pairs_on_the_way(device, awkward, power):
    settings = {"loss": sp.MergeLoss(size_power=power)}
    case = Case.random([9, 1, 7, 10], settings, device, 3, awkward=awkward)
    search = case.search()
    expected = sum(
        plain_merge_loss(PlainNetwork(search, index), *example, power)
        for index, example in enumerate(zip(case.inputs, case.correct, strict=True))
    )
    assert value(case) == pytest.approx(expected, rel=1e-4)


def test_the_triple_hinge_is_that_of_all_triples(device):
    case = Case.random([20, 1, 16], {"loss": TripleHinge()}, device, 2, awkward=True)
    case.weights["score"][...] *= 6  # so that some triples are met
    search, shortfalls = case.search(), []
    for index, (item, correct) in enumerate(zip(case.inputs, case.correct, strict=True)):
        network, groups = PlainNetwork(search, index), correct.parents
        for leaf, inside, outside in itertools.permutations(range(len(item)), 3):
            if 0 <= groups[leaf] == groups[inside] != groups[outside] >= 0:
                pairs = (in_better_order(network, (leaf, other)) for other in (inside, outside))
                better, worse = map(network.score, pairs)
                if min(better, worse) > -np.inf:
                    shortfalls.append(max(1 - better + worse, 0))
    assert min(shortfalls) == 0 < max(shortfalls)
    assert value(case) == pytest.approx(37 * np.mean(shortfalls), rel=1e-3)


class Unlabelled(sp.StructuredMargin):
    def terms(self, decoder, search):
        return [replace(term, learns_labels=False) for term in super().terms(decoder, search)]


def test_a_loss_says_which_trees_learn_labels():
    def total(loss, **settings):
        case = Case.random([7, 6], {"loss": loss, **settings}, "cpu", 0, chain=True)
        return case.gradient(case.weights)[0]

    assert total(Unlabelled()) < total("correct-tree-margin") < total("margin")
    assert total("margin", trainer="lbfgs") == total("correct-tree-margin")


def test_derivatives_by_merge_given_as_by_pair_are_named():
    derivation = sp.Greedy().decode(Case.random([7], {}, "cpu", 0).search())
    with pytest.raises(sp.StructpredError, match="d_merge_scores for each of the 6 merges"):
        Term(derivation, 0.0, np.ones(6))


@pytest.mark.parametrize("kappa", [0.05, 1.0])
def test_lbfgs_alone_descends_the_margin_of_the_papers_network(kappa):
    settings = {"layers": 0, "width": 12, "context": False, "trainer": sp.LBFGS(epochs=60)}
    case = Case.random([14] * 30, {"loss": sp.StructuredMargin(kappa=kappa), **settings}, "cpu", 0)
    schema = case.schema
    case.weights = fitting.untrained(schema.settings, case.inputs, case.correct, seed=0).weights
    before = case.gradient(case.weights)[0]
    trained = minimize(
        schema.network.objective, [case.shard], case.weights, schema.settings.trainer, device="cpu"
    )
    assert case.gradient(trained)[0] < before / 8
