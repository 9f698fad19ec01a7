import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from scipy.cluster.hierarchy import linkage
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import structpred as sp
from structpred.testing import random_example
from structpred.testing.cases import TINY, Case
from structpred.testing.plain import PlainNetwork


def examples(count, seed=0, leaves=12, **kind):
    random = np.random.default_rng(seed)
    pairs = [random_example(random, leaves, **kind) for _ in range(count)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


@pytest.fixture(scope="module")
def model():
    return sp.Model(epochs=150, device="cpu").fit(*examples(60))


def test_it_learns_groups_and_their_classes(model):
    inputs, correct = examples(30, seed=1)
    assert model.score(inputs, correct) > 0.93
    trees = model.predict(inputs)
    exact = [
        t.cut().max() + 1 == len(set(c.parents[:12])) for t, c in zip(trees, correct, strict=True)
    ]
    assert np.mean(exact) > 0.6
    chances = model.label_probabilities(trees[0].vectors)
    assert model.classes_[chances.argmax(axis=1)].tolist() == trees[0].labels.tolist()


def test_it_learns_spans_and_tags():
    model = sp.Model(epochs=100, hidden=32, width=32, device="cpu").fit(*examples(90, chain=True))
    inputs, correct = examples(20, seed=1, chain=True)
    assert model.score(inputs, correct) > 0.85
    assert np.mean(model.predict(inputs).tags == np.concatenate([c.tags for c in correct])) > 0.9


def test_one_small_graph_with_wild_features_beats_average_linkage():
    def complete_graph(seed):
        random = np.random.default_rng(seed)
        groups, (u, v) = random.integers(0, 4, 40), np.triu_indices(40, 1)
        distance = 1e6 + 1e4 * ((groups[u] != groups[v]) + random.normal(0, 0.9, len(u)))
        graph = sp.Graph(random.normal(0, 1e5, (40, 3)), np.c_[u, v], edge_features=distance)
        return graph, sp.CorrectTrees.from_groups(groups)

    model = sp.Model(device="cpu").fit(*complete_graph(0))
    inputs, correct = zip(*map(complete_graph, range(1, 11)), strict=True)
    rivals = [
        sp.Tree(
            linkage(g.edge_features[:, 0], "average")[:, :2].astype(np.int32), None, None, input=g
        )
        for g in inputs
    ]
    ours, theirs = (sp.Purity()(t, correct)["purity"] for t in (model.predict(inputs), rivals))
    assert ours >= theirs - 0.01


@pytest.mark.parametrize(
    ("chain", "decoder", "loss", "trainer"),
    [*itertools.product([False, True], ["greedy", "beam"], ["margin", "merge"], ["adam", "lbfgs"])],
)
def test_any_combination_trains_or_is_refused_with_the_reason(chain, decoder, loss, trainer):
    model = sp.Model(decoder=decoder, loss=loss, trainer=trainer, epochs=3, device="cpu", **TINY)
    data = examples(4, chain=chain)
    if decoder == "beam" and (not chain or loss == "merge"):
        with pytest.raises(sp.StructpredError, match="whole trees" if chain else "needs chains"):
            model.fit(*data)
    else:
        assert [tree.n_leaves for tree in model.fit(*data).predict(data[0])] == [12] * 4


@pytest.mark.parametrize("chain", [False, True])
def test_training_and_prediction_agree_between_devices(cuda, chain):
    inputs, correct = examples(3, leaves=5, chain=chain, awkward=not chain)
    steady = {**TINY, "dropout": 0, "input_dropout": 0, "lookup_dropout": 0, "epochs": 2}
    on_cpu, on_gpu = (
        sp.Model(device=device, **steady).fit(inputs, correct, (inputs, correct)).predict(inputs)
        for device in ("cpu", cuda)
    )
    assert on_gpu.children.tolist() == on_cpu.children.tolist()
    assert on_gpu.labels.tolist() == on_cpu.labels.tolist()
    np.testing.assert_allclose(on_gpu.vectors, on_cpu.vectors, atol=2e-3)


def test_features_may_be_on_the_gpu(cuda, model):
    [graph], _ = examples(1)
    there = sp.get_backend(cuda).put({"features": graph.features, "edges": graph.edges})
    moved = sp.Graph(
        **there, edge_features=graph.edge_features, sizes=graph.sizes, boundaries=graph.boundaries
    )
    trees = model.predict([moved, graph])
    np.testing.assert_allclose(trees[0].vectors, trees[1].vectors, atol=1e-5)


def test_rounds_scores_as_the_network_does(device):
    case = Case.random(
        [25], {"decoder": "rounds", "floor": -9, "least_share": 0.2}, device, 3, awkward=True
    )
    search = case.search()
    search = type(search)(search.backend, search.batch, search.network, search.activations)
    found, network = case.schema.settings.decoder.decode(search), PlainNetwork(search, 0)
    [merges] = case.merges(found)
    scores = sp.get_backend("cpu").put(found.merges.scores)
    np.testing.assert_allclose(scores, list(map(network.score, merges.values())), atol=1e-3)
    assert merges != case.merges(sp.Greedy().decode(search))[0]


def test_single_leaves_and_components(model):
    [graph], _ = examples(1)
    alone = sp.Graph(graph.features[:1], [])
    apart = sp.Graph(graph.features[:3], [[0, 1]], edge_features=[[0, 0]])
    assert model.predict(alone)[0].cut().tolist() == [0]
    one, two, whole = model.predict([alone, apart, graph])
    assert (one.n_leaves, two.n_components, two.scores[-1], whole.n_components) == (1, 2, 0, 1)
    assert two.cut(0.0).tolist() == [0, 0, 1]
    assert len(model.predict([])) == 0


def test_scikit_learn_can_clone_and_search_it():
    original = sp.Model(epochs=2, decoder="greedy", trainer=sp.Adam(warmup=0.1), device="cpu")
    assert clone(original).settings == original.settings
    grid = {"trainer__learning_rate": [1e-9, 1e-2], "epochs": [20]}
    search = GridSearchCV(original, grid, cv=2, error_score="raise").fit(*examples(20))
    assert search.best_params_["trainer__learning_rate"] == 1e-2
    assert search.transform(examples(1)[0])[0].shape == (23, 32)


def test_a_warm_start_keeps_what_it_knew_and_takes_new_classes(model, tmp_path):
    model.save(tmp_path / "m")
    [graph], _ = examples(1)
    tuned = sp.load(tmp_path / "m").set_params(warm_start=True, epochs=1, learning_rate=1e-6)
    tuned.fit(graph, sp.CorrectTrees.from_groups([0] * 12, ["new"]))
    assert tuned.classes_.tolist() == ["a", "b", "c", "new"]
    assert tuned.score(*examples(10, seed=2)) == pytest.approx(
        model.score(*examples(10, seed=2)), abs=0.01
    )


def test_threads_share_a_model(model):
    inputs, _ = examples(400)
    before = threadpoolctl.threadpool_info()
    expected = model.predict(inputs).vectors
    with ThreadPoolExecutor(4) as pool:
        assert all((f.vectors == expected).all() for f in pool.map(model.predict, [inputs] * 8))
    assert threadpoolctl.threadpool_info() == before


def test_training_keeps_the_best_epoch():
    inputs, correct = examples(4)
    seen = []

    def judge(forest):
        seen.append(forest.vectors)
        return "figure", [0.1, 0.9, 0.2][len(seen) - 1]

    model = sp.Model(epochs=3, device="cpu").fit(inputs, correct, (inputs, judge))
    assert (model.predict(inputs).vectors == seen[1]).all()


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m: sp.Model(widht=3), "did you mean 'width'"),
        (lambda m: sp.Model(epoch=3), "did you mean 'epochs'"),
        (lambda m: sp.Model(trainer__epoch=3), "did you mean 'epochs'"),
        (lambda m: sp.Model(decoder="gredy"), "did you mean 'greedy'"),
        (lambda m: sp.Model(width=0), "width cannot be 0"),
        (lambda m: sp.Model().predict([]), "not fitted"),
        (lambda m: m.predict([sp.Graph(np.zeros((1, 9)), [])]), "9 features"),
        (lambda m: m.predict([np.zeros((3, 4))]), "Graphs or Chains"),
        (lambda m: sp.Model().fit(examples(1)[0], examples(1, leaves=3)[1]), "12 leaves"),
        (
            lambda m: sp.Model(max_leaves=5, decoder="beam").fit(*examples(1, chain=True)),
            "limit of 5",
        ),
        (lambda m: sp.Model(learning_rate=1e30, **TINY).fit(*examples(2)), "diverged"),
    ],
)
def test_mistakes_are_named(model, act, message):
    with pytest.raises(sp.StructpredError, match=message):
        act(model)


def test_importing_the_core_is_silent_and_loads_no_plugin():
    code = """
import sys, numpy, threadpoolctl
def state():
    return numpy.geterr(), numpy.random.get_state()[1].sum(), threadpoolctl.threadpool_info()[0]
before = state()
import structpred as sp
[getattr(sp, name) for name in sp.__all__]
assert state() == before
assert {m for m in sys.modules if m.startswith(("torch", "structpred_")) and "." not in m} == {
    "structpred_kernels"
}
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("chain", [False, True])
def test_training_on_inputs_without_any_edge(chain, tmp_path):
    kind = {"edge_features": np.empty((0, 3))}
    item = sp.Chain([[1.0]], **kind) if chain else sp.Graph([[1.0]], [], **kind)
    correct = sp.CorrectTrees.from_spans(1, [(0, 1)], ["a"])
    sp.Model(epochs=2, device="cpu").fit(item, correct).save(tmp_path / "m")
    assert sp.load(tmp_path / "m").predict(item)[0].labels.tolist() == ["a"]
