"""The search of a large graph in parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import structpred as sp
from emulation.counting import counted
from emulation.workloads import emulated
from structpred import threads
from structpred.decoders import parts
from structpred.layers import Pass
from structpred.testing.cases import Case
from structpred.testing.plain import PlainNetwork


def planted(leaves, seed, neighbors=4):
    """Points in the plane, in regions of about 12, each linked to its nearest."""
    random = np.random.default_rng(seed)
    points = random.random((leaves, 2))
    groups = KDTree(random.random((leaves // 12, 2))).query(points)[1]
    nearest = KDTree(points).query(points, neighbors + 1)[1]
    edges = np.stack([nearest[:, :1].repeat(neighbors), nearest[:, 1:].ravel()], axis=1)
    apart = (groups[edges[:, 0]] != groups[edges[:, 1]]) + random.normal(0, 0.4, len(edges))
    features = random.normal(size=(leaves, 4))[groups] + random.normal(0, 0.5, (leaves, 4))
    return sp.Graph(features, edges, edge_features=apart), groups


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    examples = [planted(200, seed) for seed in range(8)]
    path = tmp_path_factory.mktemp("parts") / "model"
    sp.Model(device="cpu", epochs=15, holdout=0).fit(*zip(*examples, strict=True)).save(path)
    return path


@pytest.fixture
def in_parts(path, monkeypatch):
    monkeypatch.setattr(parts, "PART_LEAVES", 128)
    return sp.load(path, "cpu", decoder=sp.Greedy(exact_leaves=1000))


def test_parts_find_what_one_search_finds(path, in_parts):
    graph, groups = planted(4000, 10)
    [exact], [found] = (model.predict(graph) for model in (sp.load(path, "cpu"), in_parts))
    assert not np.array_equal(found.children, exact.children)
    assert found.n_components == exact.n_components
    assert_array_equal(np.sort(found.children, axis=None), np.arange(2 * 4000 - 2))
    assert (found.children.max(axis=1) < np.arange(4000, 2 * 4000 - 1)).all()
    correct = sp.CorrectTrees.from_groups(groups)
    purities = [float(sp.Purity.of(tree, correct)) for tree in (found, exact)]
    assert purities[0] > purities[1] - 0.003 > 0.8
    same = len({*zip(found.cut().tolist(), exact.cut().tolist(), strict=True)})
    assert same < 1.03 * (exact.cut().max() + 1)


def test_the_tree_depends_on_neither_the_cores_nor_the_batch(in_parts, monkeypatch):
    (large, _), (small, _) = planted(4000, 11), planted(300, 12)
    [alone], [small_alone] = in_parts.predict(large), in_parts.predict(small)
    monkeypatch.setenv("STRUCTPRED_THREADS", "1")
    monkeypatch.setattr(threads, "_RUN", 100)
    together = in_parts.predict([small, large])
    for found, wanted in zip(together, (small_alone, alone), strict=True):
        assert_array_equal(found.children, wanted.children)
        assert_array_equal(found.vectors, wanted.vectors)


def test_each_merge_has_the_score_of_plain_loops(monkeypatch):
    monkeypatch.setattr(parts, "PART_LEAVES", 16)
    monkeypatch.setattr(parts, "_MOST_CROSSING", 1)
    (small, _), (large, groups) = planted(12, 0), planted(72, 0, neighbors=5)
    correct = [sp.CorrectTrees.from_groups(g) for g in ([0] * 12, groups)]
    case = Case([small, large], correct, {})
    search = case.schema.network(Pass(case.backend, case.weights), case.shard.batch)[0][0]
    found = sp.Greedy(exact_leaves=20).decode(search)
    assert case.merges(found) != case.merges(sp.Greedy().decode(search))
    for tree, merges in enumerate(case.merges(found)):
        plain = list(map(PlainNetwork(search, tree).score, merges.values()))
        assert_allclose(found.merges.scores[list(merges)], plain, atol=1e-3)


def test_a_gpu_leaves_a_large_graph_to_the_parts(path, in_parts, cuda):
    graph, _ = planted(1500, 10)
    model = sp.load(path, cuda, decoder=sp.Greedy(exact_leaves=1000))
    [wanted], [found] = in_parts.predict(graph), model.predict(graph)
    assert_array_equal(found.cut(), wanted.cut())
    assert_allclose(np.sort(found.scores), np.sort(wanted.scores), atol=1e-2)
    with emulated() as device, counted() as counts:
        sp.get_backend(device)
        before = counts.syncs
        sp.load(path, device, decoder=sp.Greedy(exact_leaves=1000)).predict(graph)
    assert counts.syncs - before == 2
    assert not any(place[-1] == "greedy" for place in counts.launches_at)


def test_a_graph_without_distant_parts_is_searched_whole(path, in_parts):
    random = np.random.default_rng(0)
    edges = random.integers(0, 1500, (9000, 2))
    graph = sp.Graph(random.random((1500, 4)), edges, edge_features=random.random(9000))
    [exact], [found] = (model.predict(graph) for model in (sp.load(path, "cpu"), in_parts))
    assert_array_equal(found.children, exact.children)
