import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.neighbors import kneighbors_graph

import structpred as sp
from structpred.structures.moments import moments
from structpred.structures.reference import resolve
from structpred.training import hold_out

FEATURES = np.arange(8.0).reshape(4, 2)
PAIRS = [[0, 1], [1, 2], [1, 3]]
MATRIX = np.array([[0, 1, 0, 0], [1, 0, 1, 1], [0, 1, 0, 0], [0, 1, 0, 0]])


@pytest.mark.parametrize(
    "edges",
    [
        PAIRS,
        np.array(PAIRS, np.uint8).T,
        np.array(PAIRS, float),
        [[1, 0], [0, 1], [2, 2], [3, 1], [1, 2]],
        MATRIX,
        MATRIX + np.eye(4) > 0,
        scipy.sparse.csr_array(MATRIX),
        scipy.sparse.coo_matrix(np.tril(MATRIX)),
    ],
)
def test_every_form_of_edges_gives_the_same_graph(edges):
    graph = sp.Graph(scipy.sparse.csr_array(FEATURES), edges)
    assert sorted(map(sorted, graph.edges.tolist())) == PAIRS
    assert graph.edge_features.shape == (3, 0)
    assert graph.features.tolist() == FEATURES.tolist()


def test_repeated_edges_count_once_with_their_mean():
    edges = [[0, 1], [2, 2], [1, 0], [2, 3]]
    graph = sp.Graph(FEATURES, edges, edge_features=[1, 9, 3, 5], boundaries=[2, 1, 4, 1])
    assert graph.edges.tolist() == [[0, 1], [2, 3]]
    assert graph.edge_features.tolist() == [[2], [5]]
    assert graph.boundaries.tolist() == [3, 1]


def test_a_weighted_matrix_gives_the_edge_feature_unless_rows_are_given():
    assert sp.Graph(FEATURES, MATRIX * 0.5).edge_features.tolist() == [[0.5]] * 3
    by_upper_triangle = sp.Graph(FEATURES, MATRIX * 0.5, edge_features=[7, 8, 9])
    assert by_upper_triangle.edge_features.tolist() == [[7], [8], [9]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sp.Graph([[1, 2], [3, np.nan]], []), "NaN or infinity in row 1, column 1"),
        (lambda: sp.Graph([[1e300], [1.0]], []), "too large"),
        (lambda: sp.Graph(FEATURES, [[0, 4]]), "names leaf 4"),
        (lambda: sp.Graph(FEATURES, [[0, -1]]), "names leaf -1"),
        (lambda: sp.Graph(FEATURES, [[0, 1.5]]), "whole numbers"),
        (lambda: sp.Graph(FEATURES, PAIRS, edge_features=[1]), "1 rows, but there are 3 edges"),
        (lambda: sp.Graph(FEATURES, PAIRS, sizes=[1, 0, 1, 1]), "positive"),
        (lambda: sp.Graph([["a"]], []), "array of numbers"),
        (lambda: sp.Chain(np.empty((0, 3))), "needs 1 to"),
        (lambda: sp.Chain(np.empty((50_000_001, 0))), "needs 1 to 50,000,000 leaves"),
        (lambda: sp.Chain(lookups=[1, -2]), "table of ids"),
        (lambda: sp.CorrectTrees.from_groups([0, -2]), "-1 for void"),
        (lambda: sp.CorrectTrees.from_groups([0, 2], ["a"]), "no entry for group 2"),
        (lambda: sp.CorrectTrees.from_spans(4, [(0, 2), (1, 3)]), "cross"),
        (lambda: sp.CorrectTrees.from_groups([0, 0, 1, 1], "aabb"), "a class for each leaf"),
        (lambda: sp.CorrectTrees.from_spans(4, [(2, 5)]), "outside"),
        (lambda: sp.CorrectTrees.from_spans(4, [(0, 2)] * 2, "ab"), "two labels"),
        (lambda: sp.CorrectTrees.from_parents([1, 2, 1]), "cycle"),
        (lambda: sp.CorrectTrees.from_parents([-1, 0, 0]), "leaves must come first"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, message):
    with pytest.raises(sp.StructpredError, match=message):
        make()


def test_a_disconnected_group_becomes_one_group_for_each_component():
    correct = sp.CorrectTrees.from_groups([7, 7, -1, 7, 7, 3])
    group = resolve(sp.Chain(np.zeros(6)), correct).hierarchy.group
    assert group[0] == group[1] != group[3] == group[4] != group[5]
    assert group[2] == -1


def test_spans_and_parents_in_any_order_say_the_same():
    chain, numbers = sp.Chain(np.zeros(4)), {"": 0, "x": 1, "y": 2}
    by_spans = sp.CorrectTrees.from_spans(4, [(0, 4), (1, 3)], ["x", "y"])
    by_parents = sp.CorrectTrees.from_parents([4, 5, 5, 4, 4, 4], [""] * 4 + ["x", "y"])
    for correct in (by_spans, by_parents):
        reference = resolve(chain, correct, numbers)
        assert reference.hierarchy.parent.tolist() == [5, 4, 4, 5, 5, -1]
        assert reference.labels.tolist() == [0, 0, 0, 0, 2, 1]


def fitted_on(*graphs):
    groups = [np.arange(len(graph)) // 2 for graph in graphs]
    return sp.Model(epochs=1, layers=0, width=4, device="cpu").fit(graphs, groups)


def test_a_model_refuses_columns_in_another_order(tmp_path):
    frame = pd.DataFrame(FEATURES, columns=["a", "b"])
    fitted_on(sp.Graph(frame, PAIRS)).save(tmp_path / "m")
    model = sp.load(tmp_path / "m", "cpu")
    with pytest.raises(sp.StructpredError, match=r"\['b', 'a'\], where \['a', 'b'\]"):
        model.predict(sp.Graph(frame[["b", "a"]], PAIRS))
    named, bare = model.predict([sp.Graph(frame, PAIRS), sp.Graph(FEATURES, PAIRS)])
    np.testing.assert_allclose(named.scores, bare.scores, atol=1e-6)
    with pytest.raises(sp.StructpredError, match="edge features"):
        fitted_on(*(sp.Graph(FEATURES, PAIRS, edge_features=frame[[c]][:3]) for c in "ab"))


def test_a_series_gives_labels_by_its_index():
    correct = sp.CorrectTrees.from_groups([0, 0, 1, 1], labels=pd.Series({1: "dog", 0: "cat"}))
    assert correct.labels[:4] == ["cat", "cat", "dog", "dog"]
    with pytest.raises(sp.StructpredError, match="a class for each leaf"):
        sp.CorrectTrees.from_groups([0, 0, 1, 1], labels=pd.Series([*"aabb"]))
    with pytest.raises(sp.StructpredError, match="two different entries for group 0"):
        sp.CorrectTrees.from_groups([0, 0], labels=pd.Series([*"ab"], index=[0, 0]))


@pytest.mark.parametrize(
    "groups",
    [
        ["x", "x", None, "y"],
        np.array(["x", "x", -1, "y"]),
        pd.Series(["x", "x", None, "y"]),
        pd.Series(["x", "x", None, "y"], dtype="string"),
        pd.Categorical(["x", "x", None, "y"]),
    ],
)
def test_groups_may_have_names(groups):
    correct = sp.CorrectTrees.from_groups(groups, {"x": "cat", "y": "dog"})
    assert correct.parents.tolist() == sp.CorrectTrees.from_groups([0, 0, -1, 1]).parents.tolist()
    assert correct.labels[:4] == ["cat", "cat", None, "dog"]


def test_a_stored_zero_is_an_edge():
    points = np.array([[0.0], [0.0], [5.0], [6.0]])
    graph = sp.Graph(points, kneighbors_graph(points, 1, mode="distance"))
    assert (graph.edges.tolist(), graph.edge_features.tolist()) == ([[0, 1], [2, 3]], [[0], [1]])
    assert len(sp.Graph(FEATURES, scipy.sparse.bsr_array(MATRIX, blocksize=(2, 2))).edges) == 3


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_matrix_of_ones_works_beside_weighted_ones(form):
    single, double = (sp.Graph(FEATURES, form(MATRIX * order)) for order in (1, 2))
    model = fitted_on(single, double)
    spelled_out = model.predict(sp.Graph(FEATURES, PAIRS, edge_features=[1, 1, 1]))[0].scores
    for batch in ([single], [single, double]):
        np.testing.assert_allclose(model.predict(batch)[0].scores, spelled_out, atol=1e-6)
    with pytest.raises(sp.StructpredError, match="0 edge features"):
        model.predict(sp.Graph(FEATURES, PAIRS))


def test_a_square_of_two_is_read_only_where_it_is_clear():
    for edges in (np.ones((2, 2), int), [[0, 1], [1, 0]], [[0, 3], [3, 0]], [[0, 1], [0, 1]]):
        assert sp.Graph([0, 1], edges).edges.tolist() == [[0, 1]]
    assert sp.Graph([0, 1], [[0, 1], [1, 1]], boundaries=[2, 5]).boundaries.tolist() == [2]
    with pytest.raises(sp.StructpredError, match="two pairs or a 2 x 2 matrix"):
        sp.Graph([0, 1], np.eye(2, dtype=int))


@pytest.mark.parametrize("wild", [1, 100])
def test_wild_values_do_not_squeeze_the_ordinary_ones(wild):
    random = np.random.default_rng(0)
    table = np.c_[random.normal(50, 5, 1280), random.integers(0, 2, 1280)]
    spoiled = table.copy()
    spoiled[:wild] = -999999
    np.testing.assert_allclose(moments([spoiled]), moments([table]), rtol=0.05)


def test_rare_and_heavy_tailed_values_are_not_wild():
    random = np.random.default_rng(0)
    rare = random.random(5000) < 0.004
    table = np.c_[rare, rare * random.uniform(1, 9, 5000), random.lognormal(0, 1, 5000)]
    np.testing.assert_allclose(moments(np.split(table, 5)), [table.mean(0), 1 / table.std(0)])


def molecule():
    graph = nx.Graph()
    graph.add_nodes_from(
        (n, {"mass": m, "xy": [m, 0], "name": n}) for n, m in zip("dcba", (1, 2, 8, 9), strict=True)
    )
    graph.add_edges_from([("d", "c", {"weight": 2}), ("c", "b"), ("b", "a")])
    return graph


def test_a_networkx_graph_gives_its_numbers():
    graph = sp.Graph.from_networkx(molecule(), sizes="mass")
    assert graph.feature_names == ("mass", "xy[0]", "xy[1]")
    assert graph.features[:, 0].tolist() == graph.sizes.tolist() == [1, 2, 8, 9]
    assert (
        graph.edges.tolist()
        == sp.Graph(FEATURES, molecule()).edges.tolist()
        == [[0, 1], [1, 2], [2, 3]]
    )
    assert graph.edge_features.tolist() == [[2], [1], [1]]
    assert sp.Graph.from_networkx(nx.path_graph(3)).features.tolist() == [[1], [2], [1]]
    with pytest.raises(sp.StructpredError, match="numbers or its order"):
        sp.Graph(FEATURES[:3], nx.Graph([(2, 0), (0, 1)]))


def test_a_model_takes_networkx_graphs_but_not_their_answers_as_features():
    graph, groups = molecule(), {"a": 1, "b": 1, "c": 0, "d": 0}
    model = sp.Model(epochs=60, layers=0, learning_rate=0.02, device="cpu").fit(graph, groups)
    assert model.predict(graph)[0].cut().tolist() == [0, 0, 1, 1]
    nx.set_node_attributes(graph, groups, "group")
    with pytest.raises(sp.StructpredError, match="'group' holds the groups"):
        model.fit([graph], [[0, 0, 1, 1]])


def test_the_core_asks_an_input_whether_it_is_a_chain():
    class Melody(sp.Input):
        is_chain = True

    correct = sp.CorrectTrees.from_spans(4, [(0, 2)])
    model = sp.Model(epochs=1, hidden=4, width=4, device="cpu").fit(Melody(FEATURES), correct)
    own, plain = model.predict([Melody(FEATURES), sp.Chain(FEATURES)])
    assert model.settings_.decoder == sp.Beam()
    np.testing.assert_allclose(own.scores, plain.scores, atol=1e-6)
    assert sp.Input(FEATURES, MATRIX).edges.tolist() == PAIRS


def test_values_on_a_gpu_are_checked_once_for_all_inputs(cuda):
    model, put = fitted_on(sp.Graph(FEATURES, PAIRS)), sp.get_backend(cuda).put
    graphs = [sp.Graph(put(values), PAIRS) for values in (FEATURES, FEATURES * np.nan)]
    with pytest.raises(sp.StructpredError, match="input 1's features has NaN"):
        model.predict(graphs)


def test_repeated_inputs_are_held_out_together():
    graphs = [sp.Graph(FEATURES + index % 100, PAIRS) for index in range(200)]
    kept, held = ({g.features[0, 0] for g in part} for part in hold_out(graphs, 0.1, 0))
    assert (len(held), kept & held) == (10, set())


def test_one_wild_value_does_not_spoil_training():
    random, groups = np.random.default_rng(0), np.arange(16) // 4
    path = np.c_[np.arange(15), np.arange(1, 16)]
    values = [random.permutation(4)[groups] + random.normal(0, 0.05, 16) for _ in range(20)]
    values[0][3] = -999999
    graphs = [sp.Graph(brightness, path) for brightness in values]
    model = sp.Model(epochs=100, layers=0, learning_rate=0.02, device="cpu")
    assert model.fit(graphs[:15], [groups] * 15).score(graphs[15:], [groups] * 5) > 0.95


def test_a_split_chain_gives_the_chains_of_its_parts():
    values = np.arange(1.0, 7)
    whole = sp.Chain(values, lookups=values, edge_features=values[1:], sizes=values)
    for piece, part in zip(whole.split([2, 1, 3]), np.split(values, [2, 3]), strict=True):
        wanted = sp.Chain(part, lookups=part, edge_features=part[1:], sizes=part)
        np.testing.assert_equal(vars(piece), vars(wanted))


@pytest.mark.parametrize("lengths", [[], [2, 3], [0, 6], [7, -1]])
def test_a_split_must_cover_the_chain(lengths):
    with pytest.raises(sp.StructpredError, match="add up to 6"):
        sp.Chain(np.zeros(6)).split(lengths)
