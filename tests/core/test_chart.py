"""The chart's pruning, margins and alternatives against brute force, on both devices."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest

import structpred as sp
from structpred.backend import to_numpy
from structpred.decoders.pruning import estimate_spans
from structpred.testing import enumerate_trees
from structpred.testing.cases import Case, random_example
from structpred.testing.plain import PlainNetwork, leaves_of, merges_of


def predicting(sizes, decoder, device, seed=0, **settings):
    case = Case.random(sizes, {"decoder": decoder, **settings}, device, seed, chain=True)
    return case, replace(case.search(), reference=None, recording=False)


def span_of(tree):
    return min(leaves_of(tree)), max(leaves_of(tree)) + 1


def searched_spans(found, begin, end):
    cell = to_numpy(found.chart.chart.cell)
    return {(i, i + row + 1) for row, i in np.argwhere(cell[:, begin:end] >= 0).tolist() if row}


def estimated_score(estimates, index, begin, tree):
    vectors, ends, readout = (to_numpy(a).astype(np.float64) for a in estimates[:3])

    def vector(node):
        first, stop = (begin + end for end in span_of(node))
        inner = np.clip(ends[first, 0] + ends[stop - 1, 1], -1, 1)
        return vectors[first] if isinstance(node, int) else inner

    sides = (pair for merge in merges_of(tree) for pair in enumerate(merge))
    return sum(int(readout[index, side] @ vector(child)) for side, child in sides)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_pruning_keeps_the_spans_of_the_best_estimated_trees(device, activation):
    beam = sp.Beam(breadth=0.6)
    case, search = predicting([2, 8, 1, 7], beam, device, activation=activation)
    found = beam.decode(search)
    projected = (search.activations.leaves @ search.network.compose).reshape(18, 2, -1)
    estimates = estimate_spans(search, projected, beam.breadth)
    for index, begin, length in ((1, 2, 8), (3, 11, 7)):
        through = {}
        for tree in enumerate_trees(case.inputs[index]):
            score = estimated_score(estimates, index, begin, tree)
            for span in map(span_of, merges_of(tree)):
                through[span] = max(through.get(span, score), score)
        cutoff = sorted(through.values())[-int(0.6 * length**1.5)]
        wanted = {span for span, score in through.items() if score >= cutoff}
        assert searched_spans(found, begin, begin + length) == wanted != set(through)
        assert set(map(span_of, case.merges(found)[index].values())) <= wanted


def test_both_devices_prune_a_chain_longer_than_a_block_alike(cuda):
    beam = sp.Beam(breadth=0.2)
    searches = [predicting([140], beam, device, width=2)[1] for device in ("cpu", cuda)]
    estimates = estimate_spans(searches[0], np.zeros((140, 2, 2), np.float32), beam.breadth)
    spans, tables = beam.decode(searches[0]).chart.spans, []
    estimates = estimates._replace(ends=estimates.ends.round(1), readout=estimates.readout.round())
    for backend in (search.backend for search in searches):
        kept = backend.ints(140, 140)
        backend.kernels.mark_spans(backend.put(spans), 0, kept)
        backend.kernels.prune_spans(backend.put(spans), backend.put(estimates), kept)
        tables.append(to_numpy(kept))
    assert 0.2 * 140**1.5 <= tables[0][1:].sum() < 140 * 139 / 4
    # A score that rounds the other way may move a few spans across the cut-off.
    assert (tables[0] != tables[1]).sum() < 0.05 * tables[0].sum()


def test_a_network_without_context_is_searched_in_full():
    beam = sp.Beam(breadth=0.5)
    _, search = predicting([12], beam, "cpu", context=False)
    assert len(searched_spans(beam.decode(search), 0, 12)) == 12 * 11 / 2


def test_pruning_leaves_a_tree_whatever_the_scores(device):
    beam = sp.Beam(breadth=1e-9)
    case, search = predicting([9, 2, 1], beam, device)
    for value in (1.0, 0.0, np.nan):
        search.network.score[0:] = search.network.score * np.float32(value)
        assert list(map(len, case.merges(beam.decode(search)))) == [8, 1, 0]


def test_the_estimates_are_the_recursion_to_first_order():
    """With the same context in every gap and faint children, they rank the trees as it does."""
    case, search = predicting([6], sp.Beam(), "cpu")
    leaves, context, outer = search.activations
    leaves[...], context[...] = 0.1 * leaves, 0
    outer *= 0.02
    search.network.compose[...] *= 0.3
    projected = (leaves @ search.network.compose).reshape(6, 2, -1)
    estimates, network = estimate_spans(search, projected, 1.0), PlainNetwork(search, 0)
    estimates = estimates._replace(ends=estimates.ends / 0.3)  # nothing is left to average over
    trees = list(enumerate_trees(case.inputs[0]))
    estimated = [estimated_score(estimates, 0, 0, tree) for tree in trees]
    exact = [sum(map(network.score, merges_of(tree))) for tree in trees]
    assert np.corrcoef(estimated, exact)[0, 1] > 0.9


def scored_trees(case, search, index):
    network = PlainNetwork(search, index)
    return [
        (sum(map(network.score, merges_of(tree))), set(map(span_of, merges_of(tree))))
        for tree in enumerate_trees(case.inputs[index])
    ]


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (1, 1), (2, 14)])
def test_a_margin_is_the_lead_over_the_best_tree_without_the_span(device, seed, k):
    beam = sp.Beam(k=k)
    case, search = predicting([5, 1, 4], beam, device, seed)
    search.network.compose[...] = 0  # scores are then local, and the chart is exact
    found = beam.decode(search)
    margins = found.chart.deferred_margins()()
    for index, merges in enumerate(case.merges(found)):
        trees = scored_trees(case, search, index)
        best = max(score for score, _ in trees)
        for number, merge in merges.items():
            rivals = [score for score, spans in trees if span_of(merge) not in spans]
            assert margins[number] == pytest.approx(best - max(rivals, default=-np.inf), abs=1e-3)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_alternatives_are_the_best_distinct_labeled_trees(seed, k):
    beam = sp.Beam(k=k, best=12)
    case, search = predicting([1, 4], beam, "cpu", seed)
    search.network.compose[...] = 0
    filled = beam.decode(search).chart
    by_cell = np.random.default_rng(seed).normal(0, 0.5, (len(filled.chart.total), 3))
    alone, found = filled.distinct_trees(by_cell.repeat(k, axis=0).astype(np.float32), 0)
    assert len(alone) == 3

    trees, wanted = scored_trees(case, search, 1), {}
    best, costs = max(score for score, _ in trees), by_cell.max(axis=1)[:, None] - by_cell
    for score, spans in trees:
        nodes = sorted([*spans, *((i, i + 1) for i in range(4))], key=lambda s: (s[0], -s[1]))
        rows = costs[[filled.chart.cell[stop - start - 1, 1 + start] for start, stop in nodes]]
        for labels in itertools.product(range(3), repeat=7):
            key = tuple((*span, label) for span, label in zip(nodes, labels, strict=True) if label)
            regret = best - score + rows[range(7), labels].sum()
            wanted[key] = min(wanted.get(key, regret), regret)
    keys = [tuple(map(tuple, spans)) for spans, _ in found]
    assert len(set(keys)) == 12
    assert [regret for _, regret in found] == pytest.approx([wanted[key] for key in keys], abs=1e-3)
    if k == 1:  # a wider beam spends some of a cell's list on one split
        assert keys == sorted(wanted, key=wanted.get)[:12]


@pytest.mark.parametrize("labeled", [False, True])
def test_a_predicted_tree_is_its_own_first_alternative(device, labeled):
    random = np.random.default_rng(0)
    inputs = [random_example(random, size, chain=True)[0] for size in (9, 3, 6)]
    correct = [
        sp.CorrectTrees.from_spans(len(item), [(0, 2)], ["x"] if labeled else None)
        for item in inputs
    ]
    model = sp.Model(decoder=sp.Beam(best=3, breadth=1), width=8, hidden=8, epochs=1, device="cpu")
    forest = model.fit(inputs, correct).set_params(device=device).predict(inputs)
    for tree in forest:
        labels = tree.labels.tolist() if labeled else [None] * len(tree.parents)
        nodes = {(*span, label) for span, label in zip(tree.spans().tolist(), labels, strict=True)}
        first, *others = tree.alternatives
        assert set(first.spans) == {node for node in nodes if node[2] != ""}
        assert first.score == 0 >= others[0].score >= others[-1].score
        assert len(others) == (1 if tree.n_leaves == 3 and not labeled else 2)
        if not labeled:
            assert others[0].score == pytest.approx(-tree.margins.min(), abs=1e-4)


def test_vectors_and_margins_wait_for_a_reader_and_survive_pickling():
    random = np.random.default_rng(0)
    inputs, correct = zip(*(random_example(random, n, chain=True) for n in (6, 9)), strict=True)
    model = sp.Model(width=8, hidden=8, epochs=1, device="cpu").fit(inputs, correct)
    forest = model.predict(inputs)
    tree = sp.Tree.like(forest[1])
    assert all(callable(vars(forest)[name]) for name in ("vectors", "margins"))
    copy, [alone] = pickle.loads(pickle.dumps(tree)), model.predict(inputs[1:])
    assert not any(map(callable, vars(copy).values()))
    np.testing.assert_allclose(copy.vectors, alone.vectors, atol=1e-5)
    np.testing.assert_allclose(copy.margins, alone.margins, atol=1e-4)
