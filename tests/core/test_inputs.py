import numpy as np
import pytest
import scipy.sparse

import structpred as sp
from structpred.structures.reference import resolve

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
