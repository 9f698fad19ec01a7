"""The estimator's parameters, threshold and fine-tuning."""

import math
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import structpred as sp
from structpred.model import threshold
from structpred.testing import random_example

RING = [(i, (i + 1) % 12) for i in range(12)]


def rings(count, seed=0, noise=0.1):
    """Graphs whose edge feature tells, but for `noise`, whether its ends share a group."""
    random = np.random.default_rng(seed)
    groups = [np.sort(random.integers(0, 3, 12)) for _ in range(count)]
    apart = [(g != np.roll(g, -1)) + random.normal(0, noise, 12) for g in groups]
    return [sp.Graph(np.zeros(12), RING, edge_features=x) for x in apart], groups


def labelled(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        list(part) for part in zip(*(random_example(random, 12) for _ in range(count)), strict=True)
    ]


def small(**settings):
    return sp.Model(**{"device": "cpu", "width": 8, "layers": 0, **settings})


@pytest.fixture(scope="module")
def fitted():
    graphs, groups = rings(20)
    return small(epochs=80, learning_rate=0.02).fit(X=graphs, y=groups)


def test_arrays_of_group_ids_serve_as_correct_trees(fitted):
    graphs, groups = rings(5, seed=1)
    correct = list(map(sp.CorrectTrees.from_groups, groups))
    assert fitted.score(graphs, np.array(groups)) == fitted.score(graphs, correct) > 0.95
    assert fitted.score(graphs[0], groups[0]) == fitted.score(graphs[:1], groups[:1])


def test_settings_are_attributes():
    model = sp.Model(width=12, epochs=7, decoder="beam")
    assert (model.width, model.epochs, model.k, model.trainer.epochs) == (12, 7, 1, 7)
    model.epochs = 9
    assert model.settings.trainer.epochs == model.get_params()["trainer__epochs"] == 9
    assert pickle.loads(pickle.dumps(model)).epochs == 9
    assert not hasattr(model, "widht")


@pytest.mark.parametrize(
    ("later", "epochs"),
    [
        ({"trainer": sp.Adam(epochs=100)}, 100),
        ({"trainer": {"name": "lbfgs", "epochs": 100}}, 100),
        ({"trainer__epochs": 100}, 100),
        ({"trainer": "lbfgs"}, 20),
        ({"trainer": sp.Adam(warmup=0.2)}, 20),
    ],
)
def test_the_later_parameter_wins_however_it_is_spelled(later, epochs):
    model = clone(sp.Model(epochs=20)).set_params(**later)
    assert model.epochs == clone(model).epochs == epochs
    assert model.set_params(epochs=3).epochs == 3


def test_a_grid_search_can_tune_the_threshold():
    model = small(epochs=40, learning_rate=0.02)
    search = GridSearchCV(model, {"threshold": [0.0, 0.5, 1.0]}, cv=2, refit=False)
    assert search.fit(*rings(10)).best_params_ == {"threshold": 0.5}


def test_the_cut_is_scored_by_its_variation_of_information(fitted):
    [graph], _ = rings(1)
    whole = pickle.loads(pickle.dumps(fitted)).set_params(threshold=0)
    halves = [0] * 6 + [1] * 6  # one bit from the single group that a threshold of 0 gives
    purity = sp.Purity()(whole.predict(graph), [sp.CorrectTrees.from_groups(halves)])["purity"]
    assert whole.score(graph, halves) == pytest.approx((purity + 2**-0.5) / 2)


def test_dev_data_sets_the_threshold_unless_it_is_given(tmp_path):
    graphs, _ = rings(8, seed=1, noise=0.4)
    dev = graphs, [np.zeros(12, int)] * 8  # here, everything belongs together
    tuned, given = (
        small(epochs=30, learning_rate=0.02, threshold=value).fit(*rings(20, noise=0.4), dev)
        for value in (None, 0.5)
    )
    assert tuned.threshold is None
    assert tuned.threshold_ < 0.4 < given.threshold_ == 0.5
    assert tuned.score(*dev) > given.score(*dev)
    tuned.save(tmp_path / "m")
    reopened = sp.load(tmp_path / "m")
    assert (reopened.threshold, reopened.predict(graphs)[0].threshold) == (None, tuned.threshold_)
    assert sp.load(tmp_path / "m", threshold=0.9).threshold_ == 0.9


def test_the_search_finds_a_peak_and_leaves_a_flat_score_alone():
    assert threshold.search(lambda value: -abs(value - 0.74), 0.5) == 0.74
    assert threshold.search(lambda value: float(0.2 < value < 0.8), 0.5) == 0.5
    assert threshold.search(lambda value: 1.0, 0.5) is None


def test_purity_leaves_out_trees_in_which_no_two_leaves_share_a_group(fitted):
    graphs, _ = rings(2)
    alone, mixed = map(sp.CorrectTrees.from_groups, (range(12), np.arange(12) // 5))
    trees = fitted.predict(graphs)
    assert math.isnan(sp.Purity()(trees, [alone, alone])["purity"])
    assert sp.Purity()(trees, [alone, mixed]) == sp.Purity()(trees[1:], [mixed])


class Private(sp.MergeLoss):
    pass


class Descent(sp.Adam):
    pass


def test_a_model_outlives_its_unregistered_loss_and_trainer(tmp_path):
    graphs, groups = rings(3)
    model = small(loss=Private(), trainer=Descent(epochs=2)).fit(graphs, groups)
    model.save(tmp_path / "m")
    for changes in ({}, {"loss": "margin"}):
        forest = sp.load(tmp_path / "m", "cpu", changes).predict(graphs)
        assert forest.calibrated
        assert (forest.scores == model.predict(graphs).scores).all()


def test_another_loss_does_not_make_raw_scores_probabilities(tmp_path):
    graphs, groups = rings(3)
    small(loss="margin", epochs=1).fit(graphs, groups).save(tmp_path / "m")
    reopened = sp.load(tmp_path / "m", loss="merge", epochs=1)
    assert not reopened.predict(graphs).calibrated
    assert reopened.set_params(warm_start=True).fit(graphs, groups).predict(graphs).calibrated


@pytest.mark.parametrize("change", [{"layers": 1}, {"activation": "sigmoid"}, {"carry": 0.1}])
def test_a_warm_start_refuses_settings_that_the_weights_depend_on(change):
    model = small(epochs=1, warm_start=True).fit(*rings(2))
    with pytest.raises(sp.StructpredError, match=f"depend on {next(iter(change))}"):
        model.set_params(**change).fit(*rings(2))


def test_the_starting_weights_compete_as_epoch_0(fitted):
    model = pickle.loads(pickle.dumps(fitted)).set_params(
        warm_start=True, epochs=2, learning_rate=1
    )
    graphs, _ = rings(4, seed=2)
    model.fit(graphs, [np.arange(12)] * 4, dev=rings(30, seed=3, noise=0.2))
    np.testing.assert_equal(model.state()["weights"], fitted.state()["weights"])


def test_pretraining_runs_first_and_only_on_a_new_model(capsys):
    model, job = small(epochs=1, warm_start=True), sp.Job(progress=True)
    for _ in range(2):
        model.fit(*rings(2), pretraining={"loss": "margin", "epochs": 2}, job=job)
    stages = [line.split("  ")[0] for line in capsys.readouterr().err.splitlines()]
    assert (
        stages
        == ["pre-training: epoch 1/2", "pre-training: epoch 2/2"] + ["training: epoch 1/1"] * 2
    )
    assert model.predict(rings(1)[0]).calibrated


def test_prediction_settings_act_at_once_on_a_fitted_model():
    chain = sp.Chain(np.arange(5.0))
    model = small(epochs=1).fit(chain, sp.CorrectTrees.from_spans(5, [(0, 2)]))
    assert len(model.set_params(decoder="beam", best=3).predict(chain)[0].alternatives) == 3
    model = small(epochs=1).fit(*rings(1)).set_params(decoder="beam")
    with pytest.raises(sp.StructpredError, match="needs chains"):
        model.predict(rings(1)[0])


class AsGiven(sp.Featurizer):
    def transform(self, items, device="auto"):
        return list(items)


@pytest.mark.parametrize(("sees_the_cut", "low", "high"), [(True, 0.5, 1), (False, 0, 0.4)])
def test_a_modality_tunes_by_its_metric_or_else_by_the_groups(sees_the_cut, low, high):
    class Parts(sp.Metric):
        def count(self, predictions, references):
            return {"parts": sum(tree.cut().max() for tree in predictions) * sees_the_cut}

        def figures(self, counts):
            return counts

    class Rings(sp.TreeModality):
        read_examples = None

        def metric(self):
            return Parts()

        def correct_trees(self, example, item):
            return sp.CorrectTrees.from_groups(example.reference)

    train = list(map(sp.Example, *rings(20, noise=0.4)))
    dev = [sp.Example(graph, [0] * 12) for graph in rings(8, seed=1, noise=0.4)[0]]
    settings = sp.TreeSettings(featurizer=AsGiven()).updated(
        {"width": 8, "layers": 0, "epochs": 30, "learning_rate": 0.02}
    )
    assert low < Rings(settings, device="cpu").fit(train, dev).model.threshold_ < high
