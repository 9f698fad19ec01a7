from collections import Counter

import numpy as np
import pytest
from PIL import Image

import structpred as sp
from structpred_vision.data.annotations import Annotation
from structpred_vision.data.legend import Legend
from structpred_vision.data.masks import Mask
from structpred_vision.features import appearance, boosting
from structpred_vision.features.featurizers import RegionFeatures
from structpred_vision.images import Photo
from structpred_vision.metrics import confusion, correct_trees, pixel_figures
from structpred_vision.regions import RegionGraph, loops, means

from .pictures import scene


@pytest.mark.parametrize("shape", [(30,), (7, 9), (4, 1, 5), (3, 4, 3, 2)])
def test_the_region_graph_matches_a_plain_count(shape):
    numbers = np.random.default_rng(0).permutation(np.arange(np.prod(shape)) % 6).reshape(shape)
    expected = Counter()
    for cell in np.ndindex(shape):
        for step in np.eye(len(shape), dtype=int):
            other = tuple(cell + step)
            if all(np.less(other, shape)) and numbers[cell] != numbers[other]:
                expected[tuple(sorted([numbers[cell], numbers[other]]))] += 1
    for labels in (2 * numbers, 1000 * numbers - 7):
        graph = RegionGraph(labels)
        assert dict(zip(map(tuple, graph.edges), graph.boundaries, strict=True)) == expected
        assert (graph.segments == numbers).all()


def test_means_over_maps_of_other_sizes():
    segments = np.array([[0, 0, 1, 2]], np.int32)
    assert means(segments, np.array([[[1], [5]]])).ravel().tolist() == [1, 5, 5]
    assert means(segments, np.arange(8).reshape(1, 8, 1)).ravel().tolist() == [1.5, 4.5, 6.5]


@pytest.mark.parametrize("turn", range(8))
def test_stripes_fall_in_the_bin_of_their_orientation(turn):
    y, x = np.mgrid[:48, :48]
    wave = np.sin(0.5 * (x * np.cos(turn * np.pi / 8) + y * np.sin(turn * np.pi / 8)))
    level = appearance.Level.of(Image.fromarray((128 + 100 * wave).astype(np.float32)))
    for histograms in (appearance.gradient_histograms, appearance.line_histograms):
        [shares] = histograms(level, np.zeros((1, 1), np.int32))
        assert shares[1:25].reshape(3, 8).sum(axis=0)[turn] > 0.8


@pytest.mark.parametrize("method", ["felzenszwalb", "slic", "quickshift"])
def test_superpixels_follow_the_classes(method):
    pixels, mask = scene(0, size=(96, 72))
    featurizer = RegionFeatures(superpixels=method, leaves=60, textons=0)
    graph, _ = featurizer.transform([pixels, pixels[:1, :2]])
    assert (Mask.of(mask).majority(graph.segments)[graph.segments] == mask).mean() > 0.95
    assert 3 <= len(graph) <= 200


def test_your_own_segments_are_the_leaves(model, folder):
    pixels, mask = scene(0)
    (folder / "segments").mkdir()
    Image.fromarray(mask * 9).save(folder / "segments/0.png")
    given = RegionFeatures(superpixels="given", textons=0)
    assert (given.transform([folder / "images/0.png"])[0].segments == mask).all()
    assert (model.predict([Photo(pixels, mask)])[0].segments == mask).all()
    with pytest.raises(sp.StructpredError, match=r"1\.png has no segment map"):
        given.transform([folder / "images/1.png"])
    with pytest.raises(sp.StructpredError, match="is 48 x 3, but"):
        model.predict([Photo(pixels, mask[:3])])
    with pytest.raises(sp.StructpredError, match="50,000 segments"):
        model.predict([Photo(np.zeros((300, 300)), np.arange(90_000).reshape(300, 300))])


def test_correct_trees_with_void_and_instances():
    segments = np.arange(5, dtype=np.int32).repeat(3)[None]
    classes = Mask.of(np.array([[4, 4, 7, 4, 4, -1, 4, 4, 4, -1, -1, 7, 7, 7, 7]]))
    flat = correct_trees(Annotation(classes, Legend()), segments)
    assert flat.labels[:5] == [4, 4, 4, None, 7]
    assert flat.parents[0] == flat.parents[2] != flat.parents[4]
    instances = Mask.of(np.array([[1, 1, 2, 2, 2]]))
    parents = correct_trees(Annotation(classes, Legend(), instances), segments).parents
    assert parents[0] == parents[1] != parents[2]
    assert parents[parents[0]] == parents[parents[2]] == parents[parents[4]]  # the root


def test_pixel_figures_match_scikit_learn():
    from sklearn import metrics

    truth, guess = np.random.default_rng(0).integers(-1, 3, (2, 20, 30))
    guess[guess < 0] = 1
    labeled = truth[truth >= 0], guess[truth >= 0]
    assert pixel_figures(confusion(Mask.of(truth), Mask.of(guess))) == pytest.approx(
        {
            "pixel_accuracy": metrics.accuracy_score(*labeled),
            "class_accuracy": metrics.balanced_accuracy_score(*labeled),
            "mean_iou": metrics.jaccard_score(*labeled, average="macro"),
        }
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_boosters_classify_as_fitted(classes):
    x = np.random.default_rng(0).random((600, boosting.PIXEL_FEATURES), np.float32)
    y = (x[:, 5] * classes).astype(int)
    boosters = boosting.fit_boosters([(x, y), (x, y)], [0, 1], rounds=15).checked()
    logits = np.zeros((len(x), classes), np.float32)
    loops.add_tree_scores(x, tuple(part[0] for part in boosters), logits)
    assert (logits.argmax(axis=1) == y).mean() > 0.95
    with pytest.raises(sp.StructpredError, match="damaged"):
        boosters._replace(splits=boosters.splits + 100).checked()


def test_boosted_scores_do_not_leak_an_images_own_labels():
    def features(first_mask):
        masks = [first_mask, *(scene(seed)[1] for seed in range(1, 4))]
        examples = [
            sp.Example(scene(seed)[0], Annotation(Mask.of(mask), Legend()))
            for seed, mask in enumerate(masks)
        ]
        featurizer = RegionFeatures(leaves=20, textons=0, boosting_rounds=2)
        return [graph.features for graph in featurizer.fit_transform(examples)]

    right, wrong = features(scene(0)[1]), features(2 - scene(0)[1])
    assert (right[0] == wrong[0]).all()
    assert (right[1] != wrong[1]).any()
