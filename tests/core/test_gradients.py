"""Every layer and loss against finite differences, on both devices."""

import numpy as np
import pytest

import structpred as sp
from structpred import layers
from structpred.backend import to_numpy
from structpred.testing import check_gradient, check_loss, check_trainer
from structpred.testing.cases import Case


@pytest.mark.parametrize("loss", [sp.StructuredMargin(), sp.MergeLoss()], ids=repr)
def test_losses_conform(loss, device):
    check_loss(loss, device)


@pytest.mark.parametrize("trainer", [sp.Adam(learning_rate=0.02, epochs=40), sp.LBFGS()], ids=type)
def test_trainers_conform(trainer, device):
    check_trainer(trainer, device)


@pytest.mark.parametrize(
    ("chain", "settings"),
    [
        (False, {"context": False, "layers": 0, "activation": "sigmoid", "loss": "margin"}),
        (False, {"carry": 1.0, "input_dropout": 0.2}),
        (True, {"layers": 0}),
        (True, {"mixing": "residual", "context": False}),
    ],
)
def test_other_architectures(chain, settings, device):
    case = Case.random([5, 3], settings, device, 1, chain=chain)
    case.check_gradient()


def test_look_ups_as_leaves_with_gap_features(device):
    random = np.random.default_rng(0)
    inputs = [sp.Chain(lookups=[1, 2, 3, 1], edge_features=random.random((3, 2)))]
    correct = [sp.CorrectTrees.from_spans(4, [(1, 3)], ["x"])]
    case = Case(inputs, correct, {"layers": 0}, device)
    case.check_gradient()


def test_the_check_catches_a_gradient_that_is_a_tenth_off():
    def objective(run):
        run.add_gradient("x", 2.2 * run.weights["x"])
        return float((run.weights["x"] ** 2).sum())

    with pytest.raises(AssertionError, match="gradient of x"):
        check_gradient(objective, layers.Weights.initial({"x": layers.Parameter((5,), 1)}, 0))


def test_the_lstm_is_that_of_plain_loops(device):
    backend, lstm = sp.get_backend(device), layers.BiLSTM("lstm", 3, 5)
    weights = layers.Weights.initial(lstm.parameters(), 0)
    x = np.random.default_rng(0).standard_normal((7, 3), np.float32)
    run = layers.Pass(backend, weights.to(backend))
    y, _ = lstm(run, *backend.put((x, np.array([0, 2, 6, 7], np.int32))))

    fed = (x.astype(float) @ weights["lstm.weight"]).reshape(7, 2, 20)
    expected = np.zeros((7, 2, 5))
    for steps in (range(2), range(2, 6), range(6, 7)):
        for direction in range(2):
            state = cell = np.zeros(5)
            for step in reversed(steps) if direction else steps:
                gates = (
                    fed[step, direction] + state @ weights["lstm.recurrent"][direction]
                ).reshape(4, 5)
                input_gate, forget_gate, output_gate = 1 / (1 + np.exp(-gates[:3]))
                cell = forget_gate * cell + input_gate * np.tanh(gates[3])
                state = expected[step, direction] = output_gate * np.tanh(cell)
    np.testing.assert_allclose(to_numpy(y), expected.reshape(7, 10), atol=1e-4)
