"""The layers' kernels against plain NumPy, on both devices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import structpred as sp
from emulation.counting import counted
from emulation.workloads import emulated
from structpred.backend import to_numpy
from structpred.layers import Dense, Dropout, Lookup, Pass, Weights, cross_entropy, log_softmax

FUNCTIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def pass_of(layer, device, seed=None):
    backend, weights = sp.get_backend(device), Weights.initial(layer.parameters(), 0)
    weights.flat += 0.1
    return Pass(backend, weights.to(backend), Weights.zeros(weights.shapes).to(backend), seed)


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_dense_and_its_gradient(device, activation):
    layer, random = Dense("d", 3, 21, activation), np.random.default_rng(0)
    run, x, dy = pass_of(layer, device), random.normal(size=(40, 3)), random.normal(size=(40, 21))
    y, backward = layer(run, run.backend.put(x))
    dx = backward(run.backend.put(dy))
    weights, gradients, function = run.weights.state(), run.gradients.state(), FUNCTIONS[activation]
    sums = x @ weights["d.weight"] + weights["d.bias"]
    d_sums = dy * (function(sums + 1e-6) - function(sums - 1e-6)) / 2e-6
    assert_allclose(to_numpy(y), function(sums), atol=1e-4)
    assert_allclose(to_numpy(dx), d_sums @ weights["d.weight"].T, atol=1e-3)
    assert_allclose(gradients["d.bias"], d_sums.sum(axis=0), atol=1e-3)


def test_cross_entropy(device):
    random, put = np.random.default_rng(0), sp.get_backend(device).put
    logits, targets, weights = 9 * random.normal(size=(5, 40)), np.arange(-1, 4), random.random(5)
    loss, gradient = cross_entropy(put(logits), put(targets), put(weights))
    logs, right = log_softmax(logits), np.eye(40)[targets]
    weights[0] = 0
    assert float(loss) == pytest.approx(-(weights @ (logs * right)).sum(), rel=1e-5)
    assert_allclose(to_numpy(gradient), weights[:, None] * (np.exp(logs) - right), atol=1e-5)


def masks(device, seed, count=2):
    layer = Dropout(0.3)
    run = pass_of(layer, device, seed)
    ones = run.xp.ones((300, 100), np.float32)
    results = [layer(run, ones) for _ in range(count)]
    assert all((to_numpy(backward(ones)) == to_numpy(y)).all() for y, backward in results)
    return [to_numpy(y) for y, _ in results]


def test_dropout_is_unbiased_and_independent():
    first, second, other = *masks("cpu", [0]), *masks("cpu", [1], 1)
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.015)
    shifted = [np.roll(first, step) for step in (1, 2, 64, 100)]
    correlations = np.corrcoef([mask.ravel() for mask in (first, second, other, *shifted)])
    assert abs(correlations[0, 1:]).max() < 0.02


def test_both_devices_drop_the_same_places(cuda):
    assert_allclose(masks(cuda, [3, 4]), masks("cpu", [3, 4]))


def test_an_id_outside_the_table_is_never_read(cuda):
    layer, ids = Lookup("table", 3, 2), np.array([1, 3, -1])
    with pytest.raises(IndexError):
        layer(pass_of(layer, "cpu"), ids)
    run = pass_of(layer, cuda)
    found = to_numpy(layer(run, run.backend.put(ids))[0])
    assert np.isnan(found).all(axis=1).tolist() == [False, True, True]


def test_several_arrays_come_back_in_one_transfer(cuda):
    arrays = [np.array([True]), np.arange(6.0).reshape(2, 3).T, np.array(7), np.empty((0, 2), "i4")]
    with emulated() as device:
        backend = sp.get_backend(device)
        with counted() as counts:
            *found, nothing = backend.download(*backend.put(arrays), None)
    assert (counts.syncs, nothing) == (1, None)
    for array, wanted in zip(found, arrays, strict=True):
        np.testing.assert_array_equal(array, wanted, strict=True)


def test_batches_follow_a_gpus_free_memory(cuda):
    assert sp.get_backend("cpu").batch_size(16, 1 << 40) == 16
    with emulated() as device:  # it has 1 GB free
        sizes = [sp.get_backend(device).batch_size(16, size) for size in (1, 1 << 20, 1 << 40)]
    assert sizes == [1024, 256, 1]
