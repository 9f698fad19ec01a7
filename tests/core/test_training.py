"""The training loop: cores, the GPU's single pass, patches and fine-tuning."""

import os
import subprocess
import sys

import numpy as np
import pytest

import structpred as sp
from emulation.counting import counted
from emulation.workloads import NARROW, count_step, emulated, graphs, sentences
from structpred.layers import Pass, Weights
from structpred.model import fitting, shards
from structpred.structures import patches
from structpred.structures.reference import resolve
from structpred.testing import random_example
from structpred.testing.cases import TINY


def examples(count, **kind):
    random = np.random.default_rng(0)
    pairs = [random_example(random, int(random.integers(3, 9)), **kind) for _ in range(count)]
    return [list(part) for part in zip(*pairs, strict=True)]


def grid(side, seed=0):
    """Blocks of 8 x 8, each a group with its own brightness."""
    random, cells = np.random.default_rng(seed), np.arange(side * side).reshape(side, side)
    edges = np.concatenate([np.c_[c[:-1].ravel(), c[1:].ravel()] for c in (cells, cells.T)])
    groups = (cells // side // 8 * side + cells % side // 8).ravel()
    contrast = (groups[edges[:, 0]] != groups[edges[:, 1]]) + random.normal(0, 0.2, len(edges))
    return sp.Graph(cells.ravel(), edges, edge_features=contrast), groups


@pytest.mark.parametrize("chain", [False, True])
def test_joined_shards_have_the_gradient_of_their_parts(chain):
    inputs, correct = examples(9, chain=chain, awkward=not chain)
    start = fitting.untrained(sp.Model(**TINY | {"shard_leaves": 12}).settings, inputs, correct, 0)
    parts = shards.make_shards(start.schema, inputs, correct, 0)
    joined = shards.join_shards(start.schema, parts)
    assert len(joined) == 1 < len(parts)

    def total(some):
        run = Pass(sp.get_backend("cpu"), start.weights, Weights.zeros(start.weights.shapes))
        return sum(start.schema.network.objective(run, shard) for shard in some), run.gradients.flat

    for together, apart in zip(total(joined), total(parts), strict=True):
        np.testing.assert_allclose(together, apart, rtol=1e-3, atol=1e-4)


def test_a_step_on_a_gpu_costs_the_same_however_many_shards_it_has(cuda):
    few, many = (count_step(*graphs(8, side=3), shards=count) for count in (1, 8))
    assert (many.launches, many.syncs) == (few.launches, few.syncs)
    assert many.bytes_up < 100


def test_training_on_a_gpu_makes_one_random_generator(cuda):
    with emulated() as device, counted() as counts:
        sp.Model(device=device, epochs=2, shard_leaves=9, **NARROW).fit(*graphs(4, side=3))
    assert "default_rng x" not in counts.report()


def test_constructors_do_not_wait_for_a_gpu(cuda):
    with emulated() as device:
        features = sp.get_backend(device).put(np.ones((3, 2), np.float32))
        with counted() as counts:
            sp.Chain(features)
            graph = sp.Graph(features, [[0, 1], [1, 0], [1, 2]], edge_features=features)
        assert (counts.syncs, graph.edge_features.get().tolist()) == (0, [[1, 1]] * 2)


def test_patches_hold_each_leaf_once_with_its_edges_and_its_group(monkeypatch):
    monkeypatch.setattr(patches, "LARGEST_WHOLE", 1000)
    monkeypatch.setattr(patches, "PATCH_SIZE", 600)
    graph, groups = grid(32)
    groups[::7] = -1
    correct = sp.CorrectTrees.from_groups(groups, {g: int(g) for g in groups})
    contrast = {
        tuple(edge): value
        for edge, value in zip(graph.edges.tolist(), graph.edge_features[:, 0], strict=True)
    }
    seen, edges = [], 0
    for part, trees in patches.patches_of(graph, correct):
        leaves = part.features[:, 0]
        assert len(part) + len(part.edges) < 610
        assert [contrast[u, v] for u, v in leaves[part.edges]] == part.edge_features[:, 0].tolist()
        assert [-1 if p < 0 else trees.labels[p] for p in trees.parents[: len(part)]] == groups[
            leaves
        ].tolist()
        assert ((resolve(part, trees).hierarchy.group < 0) == (groups[leaves] < 0)).all()
        seen, edges = seen + leaves.tolist(), edges + len(part.edges)
    assert sorted(seen) == list(range(len(graph)))
    assert edges > 0.85 * len(graph.edges)


def test_a_large_input_trains_in_patches(monkeypatch):
    monkeypatch.setattr(patches, "LARGEST_WHOLE", 1000)
    monkeypatch.setattr(patches, "PATCH_SIZE", 900)
    sizes = []

    class Watched(sp.MergeLoss):
        def terms(self, decoder, search):
            sizes.append(search.batch.longest)
            return super().terms(decoder, search)

    settings = {"epochs": 30, "learning_rate": 0.03, "layers": 0, "width": 8, "device": "cpu"}
    model = sp.Model(loss=Watched(), **settings).fit(*grid(32))
    assert max(sizes) < 400
    assert model.score(*grid(32, seed=1)) > 0.9
    chain = sp.Chain(np.arange(1500) % 5)
    assert sp.Model(**settings, mixing="residual").fit(chain, np.arange(1500) // 5).is_fitted


def test_classes_can_be_renamed_and_dropped():
    inputs, correct = graphs(2, side=3)
    model = sp.Model(epochs=1, device="cpu", **NARROW).fit(inputs, correct)
    vectors = model.predict(inputs)[0].vectors
    before = model.label_probabilities(vectors)[:, [0, 2]]
    assert model.rename_classes({"a": 7, "c": 1}).classes_.tolist() == [7, 1]
    expected = before / before.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.label_probabilities(vectors), expected, rtol=1e-4)
    assert model.rename_classes({}).predict(inputs).labels is None


def test_fine_tuning_is_gentle_but_for_what_the_user_sets(tmp_path, capsys):
    inputs, correct = sentences(2, words=6)
    sp.Model(epochs=40, device="cpu", **NARROW).fit(inputs, correct).save(tmp_path / "m")

    def tuned(answers=correct, **changes):
        model = sp.load(tmp_path / "m", "cpu", changes).set_params(warm_start=True)
        before = model.state()["weights"]["compose"]
        model.fit(inputs, answers, job=sp.Job(progress=True))
        epochs = int(capsys.readouterr().err.split("/")[1].split()[0])
        return epochs, np.abs(model.state()["weights"]["compose"] - before).max()

    (epochs, moved), (_, moved_at_full_rate) = tuned(), tuned(learning_rate=0.003)
    assert epochs == 10
    assert moved < moved_at_full_rate / 5
    assert tuned(epochs=40)[0] == 40
    assert tuned([sp.CorrectTrees.from_spans(6, [(0, 2)], ["new"])] * 2)[0] == 40
    assert tuned(trainer="lbfgs")[1] < tuned(trainer="lbfgs", anchored=False, l2=1e-3)[1] / 2


def test_longer_runs_take_wider_steps_and_no_more_epochs():
    widths = [sp.Adam().widened(count).shards_per_step for count in (1, 8, 50, 200, 1000, 10_000)]
    assert widths == [2, 2, 4, 8, 16, 32]
    assert sp.Adam().widened(200).epochs == sp.Adam(shards_per_step=2).count_epochs(200)
    assert sp.Adam(shards_per_step=3).widened(1000) == sp.Adam(shards_per_step=3)


def test_default_steps_keep_many_cores_busy_with_the_same_weights():
    code = """
import hashlib, threading, time
import numpy as np
import structpred as sp
from structpred.layers import Parameter, Weights
from structpred.training import minimize

active, most, lock = 0, 0, threading.Lock()

def objective(run, target):
    global active, most
    with lock:
        active += 1
        most = max(most, active)
    if most < 8 and run.seed[1] < 20:
        time.sleep(0.01)
    run.add_gradient("x", run.weights["x"] - target + run.random.random(5, np.float32))
    with lock:
        active -= 1
    return 0.0

shards = list(np.random.default_rng(0).random((200, 5), np.float32))
start = Weights.initial({"x": Parameter((5,), 1.0)}, 0)
weights = minimize(objective, shards, start, sp.Adam(), device="cpu")
print(most, hashlib.sha256(weights.flat.tobytes()).hexdigest())
"""
    (one, first), (many, second) = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"STRUCTPRED_THREADS": threads}
        ).split()
        for threads in ("1", "16")
    )
    assert (int(one), int(many), first) == (1, 8, second)


def test_fine_tuning_is_not_cut_short_by_the_few_epochs_of_a_large_training():
    saved = sp.Adam(epochs=1).as_defaults()
    assert saved.for_fine_tuning(30).epochs == 10
    assert saved.updated({"epochs": 2}).for_fine_tuning(30).epochs == 2
