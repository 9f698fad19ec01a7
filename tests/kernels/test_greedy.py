"""What the greedy search and the graph layers do beyond finding the right merges."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import structpred as sp
from emulation.counting import counted
from emulation.workloads import emulated
from structpred.backend import to_numpy
from structpred.decoders import greedy
from structpred.layers import Pass, Weights
from structpred.testing.cases import Case


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5, 33), (50, 40, 16), (3, 0, 2), (0, 3, 2)])
def test_a_product_gives_each_row_what_it_gives_alone(shape):
    (rows, inner, columns), random = shape, np.random.default_rng(0)
    x, matrix = random.normal(size=(rows, inner)), random.normal(size=(inner, columns))
    product = sp.get_backend("cpu").product
    found = product(x, matrix)
    assert_allclose(found, x @ matrix, atol=1e-4)
    for row in range(rows):
        assert_array_equal(found[row], product(x[row : row + 1], matrix)[0])


@pytest.mark.parametrize(
    ("chain", "settings"),
    [(False, {}), (False, {"layers": 0}), (True, {"decoder": "greedy", "mixing": "residual"})],
)
def test_scores_do_not_depend_on_the_batch_by_a_single_bit(chain, settings):
    wide = {"width": 32, "hidden": 32, "edge_width": 32}
    case = Case.random([30, 7, 61, 1, 18], wide | settings, "cpu", 0, chain=chain)
    model = sp.Model(device="cpu", epochs=1, **case.settings).fit(case.inputs, case.correct)
    for item, tree in zip(case.inputs, model.predict(case.inputs), strict=True):
        [alone] = model.predict(item)
        assert_array_equal(alone.scores, tree.scores)
        assert_array_equal(alone.children, tree.children)
        assert_array_equal(alone.vectors, tree.vectors)


@pytest.mark.parametrize("hidden", [6, 32, 70])
def test_prediction_computes_the_layers_of_training(hidden):
    case = Case.random([60, 1, 9], {"hidden": hidden, "edge_width": hidden}, "cpu", 0, awkward=True)
    layer, gradients = case.schema.network.leaf_network, Weights.zeros(case.weights.shapes)
    predicted, trained = (
        layer(Pass(case.backend, case.weights, given), case.shard.batch)[0][0]
        for given in (None, gradients)
    )
    for found, wanted in zip(predicted, trained, strict=True):
        assert_allclose(found, wanted, rtol=1e-3, atol=1e-2 if hidden > 32 else 1e-3)


@pytest.mark.parametrize("room", [0, 1])
def test_pairs_that_outgrow_their_room_are_all_recorded(device, monkeypatch, room):
    search = Case.random([3, 14, 6], {}, device, 0).search()
    ample = sp.Greedy().decode(search)
    assert len(ample.pairs.node) > search.batch.n_leaves + len(search.batch.edges)
    monkeypatch.setattr(greedy, "_USUAL_PAIRS", room)
    for found, wanted in zip(sp.Greedy().decode(search).pairs, ample.pairs, strict=True):
        assert_array_equal(to_numpy(found), to_numpy(wanted))


def test_training_searches_once(cuda):
    with emulated() as device:
        search = Case.random([9, 4], {}, device, 0).search()
        with counted() as counts:
            sp.Greedy().decode(search)
    assert sum(n for place, n in counts.launches_at.items() if place[-1] == "greedy") == 1
    assert counts.syncs == 1


def test_components_join_in_the_order_of_their_lowest_leaves(device):
    graph = sp.Graph(np.zeros(6), [(0, 5), (4, 5), (1, 3)])
    case = Case([graph], [sp.CorrectTrees.from_groups([0] * 6)], {}, device)
    derivation = sp.Greedy().decode(replace(case.search(), recording=False))
    tree = sp.Tree(to_numpy(derivation.merges.children), None)
    assert tree.totals()[tree.children[-2:]].tolist() == [[3, 2], [5, 1]]
