"""The decoders against plain loops and brute force, on both devices."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import structpred as sp
from structpred.derivation import HELD
from structpred.testing import check_decoder, enumerate_trees
from structpred.testing.cases import Case
from structpred.testing.plain import PlainNetwork, PlainReference, leaves_of, merges_of

seeds = st.integers(0, 10**6)
costs = st.sampled_from([0.0, 0.4, HELD])


def assert_greedy(merges, network, reference, cost):
    """Each merge is the best of all pairs at its step, or ties with it to within rounding."""

    def value(pair):
        return network.score(pair) + cost * reference.is_wrong(pair)

    regions = list(range(len(network.sizes)))
    for merge in merges:
        pairs = [
            (a, b)
            for a, b in itertools.permutations(regions, 2)
            if not network.is_chain or max(leaves_of(a)) < min(leaves_of(b))
        ]
        assert merge in pairs
        assert value(merge) >= max(map(value, pairs)) - 1e-4
        regions = [region for region in regions if region not in merge] + [merge]


def assert_as_good(tree, best, network, reference, cost):
    found, wanted = (total(network, reference, each, cost) for each in (tree, best))
    assert found == pytest.approx(wanted, abs=1e-3)


def total(network, reference, tree, cost):
    return sum(network.score(m) + cost * reference.crosses(m) for m in merges_of(tree))


def plain_beam(network, reference, cost, k):
    length = len(network.sizes)
    chart = {(i, i + 1): [i] for i in range(length)}
    for width in range(2, length + 1):
        for i, j in zip(range(length), range(width, length + 1), strict=False):
            trees = [(a, b) for s in range(i + 1, j) for a in chart[i, s] for b in chart[s, j]]
            chart[i, j] = sorted(trees, key=lambda t: -total(network, reference, t, cost))[:k]
    return chart[0, length][0]


def decoded(case, cost):
    """For each input: its merges, and the plain network and reference."""
    search = case.search()
    found = case.merges(case.schema.settings.decoder.decode(search, cost))
    for i, merges in enumerate(found):
        reference = PlainReference(case.inputs[i], case.correct[i])
        yield list(merges.values()), PlainNetwork(search, i), reference


@pytest.mark.parametrize(
    "decoder",
    [
        sp.Greedy(),
        sp.Greedy(exact_degree=0),
        sp.Greedy(exact_leaves=4),
        sp.Beam(),
        sp.Beam(k=3),
        sp.Rounds(),
        sp.Rounds(floor=-9, least_share=0.3),
    ],
    ids=repr,
)
def test_conformance(decoder, device):
    check_decoder(decoder, device)


@settings(max_examples=20)
@given(seed=seeds, cost=costs, chain=st.booleans(), awkward=st.booleans(), paper=st.booleans())
def test_greedy_makes_the_merges_of_plain_loops(device, seed, cost, chain, awkward, paper):
    chosen = {"decoder": "greedy", **({"context": False, "activation": "sigmoid"} if paper else {})}
    case = Case.random([9, 1, 4], chosen, device, seed, chain=chain, awkward=awkward)
    for merges, network, reference in decoded(case, cost):
        assert_greedy(merges, network, reference, cost)


@settings(max_examples=15)
@given(seed=seeds, cost=costs, awkward=st.booleans(), k=st.integers(1, 3))
def test_beam_keeps_the_subtrees_of_plain_loops(device, seed, cost, awkward, k):
    case = Case.random(
        [7, 2, 4], {"decoder": sp.Beam(k=k)}, device, seed, chain=True, awkward=awkward
    )
    for merges, network, reference in decoded(case, cost):
        best = plain_beam(network, reference, cost, k)
        assert_as_good(merges[-1], best, network, reference, cost)


@settings(max_examples=10)
@given(seed=seeds, cost=costs, awkward=st.booleans())
def test_a_beam_that_holds_every_subtree_is_exact(device, seed, cost, awkward):
    case = Case.random([6], {"decoder": sp.Beam(k=14)}, device, seed, chain=True, awkward=awkward)
    [(merges, network, reference)] = decoded(case, cost)
    trees = enumerate_trees(case.inputs[0])
    best = max(trees, key=lambda tree: total(network, reference, tree, cost))
    assert_as_good(merges[-1], best, network, reference, cost)


def test_the_enumerator_counts_catalan_and_complete_graph_trees():
    assert len(list(enumerate_trees(sp.Chain(np.zeros(6))))) == 42
    assert len(list(enumerate_trees(sp.Graph(np.zeros(4), np.ones((4, 4)))))) == 15 * 2**3


@pytest.mark.parametrize("chain", [False, True])
def test_widths_beyond_a_block_of_threads(device, chain):
    case = Case.random([5], {"width": 150, "hidden": 2}, device, 0, chain=chain)
    case.weights.flat *= 0.3
    [(merges, network, reference)] = decoded(case, 0.0)
    if chain:
        assert merges[-1] == plain_beam(network, reference, 0, 1)
    else:
        assert_greedy(merges, network, reference, 0)


@pytest.mark.parametrize("layers", [0, 2])
def test_rounds_breaks_ties_between_equal_leaves_alike_in_any_batch(layers):
    random = np.random.default_rng(0)
    inputs = [
        sp.Graph(
            random.standard_normal((4, 3))[random.integers(0, 4, n)],
            random.integers(0, n, (3 * n, 2)),
        )
        for n in (41, 1, 17, 30, 23, 9)
    ]
    correct = [sp.CorrectTrees.from_groups(np.arange(len(item)) % 2) for item in inputs]
    decoder = sp.Rounds(floor=-9, least_share=0.2)
    case = Case(inputs, correct, {"decoder": decoder, "layers": layers, "width": 32})

    def trees(case):
        found = case.merges(decoder.decode(case.search(training=False)))
        return [list(merges.values()) for merges in found]

    assert trees(case) == [trees(case.alone(index))[0] for index in range(len(inputs))]


def star(leaves):
    random = np.random.default_rng(0)
    edges = [(0, leaf) for leaf in range(1, leaves)]
    graph = sp.Graph(random.standard_normal((leaves, 2)), edges)
    return [graph], [sp.CorrectTrees.from_groups(random.integers(0, 2, leaves))]


def test_a_huge_boundary_scores_a_linear_number_of_pairs():
    derivation = sp.Greedy().decode(Case(*star(5000), {}).search())
    assert len(derivation.pairs.node) < 60 * 5000  # exact order would score 12 million


def test_both_devices_defer_the_same_pairs(cuda):
    cases = [Case(*star(60), {}, device) for device in ("cpu", cuda)]
    found = [sp.Greedy(exact_degree=4).decode(case.search()) for case in cases]
    assert cases[0].merges(found[0]) == cases[1].merges(found[1])
    assert len(found[0].pairs.node) == len(found[1].pairs.node) < 60 * 59 / 2


@pytest.mark.parametrize("chain", [False, True])
def test_scores_that_are_nan_still_give_a_tree(device, chain):
    case = Case.random([8, 3], {}, device, 0, chain=chain)
    case.weights["score"][...] = np.nan
    roots = [leaves_of(merges[-1]) for merges, _, _ in decoded(case, 0.0)]
    assert roots == [set(range(8)), set(range(3))]
