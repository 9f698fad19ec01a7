import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import structpred as sp
from structpred.testing import random_example
from structpred.testing.plain import components


def make_tree(children, scores, **more):
    vectors = np.zeros((2 * len(scores) + 1, 1), np.float32)
    children = np.array(children, np.int32).reshape(-1, 2)
    return sp.Tree(children, np.float32(scores), vectors, **{"calibrated": True, **more})


def random_tree(random, leaves, **more):
    nodes, children = list(range(leaves)), []
    for parent in range(leaves, 2 * leaves - 1):
        children.append([nodes.pop(random.integers(len(nodes))) for _ in range(2)])
        nodes.append(parent)
    return make_tree(children, random.random(leaves - 1), **more)


# ((3, 0), (1, 2)), where the first merge is the weakest.
TREE = make_tree([[3, 0], [1, 2], [4, 5]], [0.3, 0.9, 0.8])


def test_a_cut_goes_by_the_lowest_score_below():
    assert TREE.cut().tolist() == [0, 1, 1, 2]
    assert TREE.cut_nodes().tolist() == [0, 5, 5, 3]
    assert TREE.cut(0.2).tolist() == [0, 0, 0, 0]
    assert TREE.cut(count=2).tolist() == [0, 1, 1, 0]
    assert TREE.spans().tolist() == [[1, 2], [2, 3], [3, 4], [0, 1], [0, 2], [2, 4], [0, 4]]


def test_no_cut_joins_components():
    tree = make_tree([[0, 1], [3, 2]], [0.0, 0.0], n_components=2)
    assert tree.cut(0.0).tolist() == tree.cut(count=1).tolist() == [0, 0, 1]
    assert tree.to_linkage()[:, 2].tolist() == [1, 2]


def test_raw_scores_have_no_learned_cut():
    with pytest.raises(sp.StructpredError, match="not probabilities"):
        make_tree([[0, 1]], [3.0], calibrated=False).cut()


@given(st.integers(0, 10**6), st.integers(2, 30))
def test_scipy_cuts_the_linkage_as_we_cut_the_tree(seed, leaves):
    tree = random_tree(np.random.default_rng(seed), leaves)
    linkage = tree.to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert hierarchy.is_monotonic(linkage)
    theirs, ours = hierarchy.fcluster(linkage, 0.7, "distance"), tree.cut(0.3)
    assert ((theirs[:, None] == theirs) == (ours[:, None] == ours)).all()
    assert tree.cut(count=leaves // 2).max() + 1 == leaves // 2


def test_exports():
    assert TREE.to_parents().tolist() == [4, 5, 5, 4, 6, 6, 6]
    assert sorted(TREE.to_networkx().edges) == [(4, 0), (4, 3), (5, 1), (5, 2), (6, 4), (6, 5)]
    names = ["a b", "it's", "(c);", "d"]
    assert TREE.to_newick(names) == "((d:0.7,'a b':0.7):0,('it''s':0.1,'(c);':0.1):0.6);"


def test_labels_stay_text_in_the_picture():
    tree = make_tree([[0, 1]], [0.5], labels=np.array(["<b>", "&", "</svg>"], object))
    text = "".join(ElementTree.fromstring(tree._repr_svg_()).itertext())
    assert all(label in text for label in tree.labels)


def test_one_leaf():
    tree = make_tree([], [])
    assert tree.cut().tolist() == tree.to_parents().tolist() == [0]
    assert tree.to_linkage().shape == (0, 4)
    assert tree.to_newick() == "0;"


def test_a_tree_5000_levels_deep():
    children = [[0, 1]] + [[5001 + i, i + 2] for i in range(4999)]
    tree = make_tree(children, [0.9] * 5000, input=sp.Chain(np.zeros(5001)))
    assert tree.to_newick().startswith("(" * 5000)
    assert len(tree.to_networkx()) == 10001
    assert tree.cut().max() == 0
    assert sp.Purity.of(tree, sp.CorrectTrees.from_groups([0] * 5001)) == pytest.approx(1)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_purity_is_its_definition(seed, leaves):
    random = np.random.default_rng(seed)
    graph, correct = random_example(random, leaves, awkward=True)
    tree, group = random_tree(random, leaves, input=graph), correct.parents[:leaves]
    below = [{leaf} for leaf in range(leaves)]
    for a, b in tree.children:
        below.append(below[a] | below[b])
    sizes, shares, weights = graph.sizes * (group >= 0), [], []
    for number in set(group) - {-1}:
        for region in components(graph, frozenset(np.flatnonzero(group == number).tolist())):
            for i, j in itertools.combinations(region, 2):
                node = next(node for node in below if {i, j} <= node)
                shares.append(sizes[list(node & region)].sum() / sizes[list(node)].sum())
                weights.append(sizes[i] * sizes[j])
    expected = pytest.approx(np.average(shares, weights=weights)) if shares else None
    assert sp.Purity.of(tree, correct) == expected
