"""What every loss, trainer and modality must do."""

import math
import pickle
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from structpred.backend import Device, to_numpy
from structpred.layers import Pass, Weights
from structpred.losses import Loss
from structpred.modality.base import Modality
from structpred.model.loading import load
from structpred.structures.metrics import add_counts
from structpred.training import minimize
from structpred.training.trainers import Adam, Trainer

from .cases import Case

# Under these, any sound loss soon has the network know its examples by heart.
_MEMORIZING = {
    "layers": 1,
    "label_weight": 0,
    "dropout": 0,
    "input_dropout": 0,
    "lookup_dropout": 0,
}


def check_loss(loss: Loss, device: Device = "cpu", seed: int = 0) -> None:
    """Checks a loss on small graphs and chains.

    Its gradient must match its value, and training on it must lower it and mend the trees.

    Args:
        loss: The loss, with the settings to check.
        device: Where to run it. A GPU is held to the CPU.
        seed: Of the examples and the weights.
    """
    wrong_before = wrong_after = 0
    for chain in (False, True):
        for awkward in (False, True):
            kind = {"chain": chain, "awkward": awkward}
            Case.random([6, 1, 8], {"loss": loss}, device, seed, **kind).check_gradient()
        case = Case.random([7] * 4, {"loss": loss, **_MEMORIZING}, "cpu", seed, chain=chain)
        objective, trainer = case.schema.network.objective, Adam(epochs=50, learning_rate=0.02)
        before = case.gradient(case.weights)[0]
        wrong_before += case.count_wrong_merges()
        case.weights = minimize(objective, [case.shard], case.weights, trainer, device="cpu")
        after = case.gradient(case.weights)[0]
        wrong_after += case.count_wrong_merges()
        assert after < before, f"training took the loss from {before} to {after}"
    assert wrong_after < 0.8 * wrong_before, (
        f"training took the number of wrong merges from {wrong_before} to {wrong_after}"
    )


def check_trainer(trainer: Trainer, device: Device = "cpu") -> None:
    """Checks that a trainer nears the minimum of a quadratic, reports its epochs and repeats.

    Args:
        trainer: The trainer. It starts 0.2 from the minimum in each of 3 weights, has 4 shards,
            and needs enough epochs to come within 0.05.
        device: Where to run it.
    """
    targets = np.random.default_rng(0).normal(0.2, 0.02, (4, 3)).astype(np.float32)

    def objective(run: Pass, target: Any) -> float:
        error = run.weights["x"] - target
        run.add_gradient("x", error)
        return float((error * error).sum()) / 2

    def validate(weights: Weights) -> tuple[str, float]:
        distances.append(float(np.abs(to_numpy(weights["x"]) - targets.mean(axis=0)).max()))
        return "closeness", -distances[-1]

    distances: list[float] = []
    start, shards = Weights.zeros({"x": (3,)}), list(targets)
    first = minimize(objective, shards, start, trainer, device=device, validate=validate)
    epochs = trainer.count_epochs(len(shards))
    assert 1 <= len(distances) <= epochs, (
        f"`finish` was called {len(distances)} times in {epochs} epochs: call it once after each"
    )
    assert min(distances) < 0.05, f"it ended {min(distances)} from the minimum, starting at 0.2"
    second = minimize(objective, shards, start, trainer, device=device, validate=validate)
    assert_allclose(to_numpy(first.flat), to_numpy(second.flat), atol=1e-6, err_msg="one seed")


def check_modality(model: Modality[Any], data: Sequence[Path]) -> None:
    """Trains a modality, and uses it as the commands do: figures, formats, saving and copying.

    Args:
        model: An untrained model, as from `create`.
        data: Paths for `read_examples`, which hold a few tiny examples.
    """
    examples = model.read_examples(data)
    assert len(examples) >= 2, "the check needs two examples or more"
    items = [example.item for example in examples]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* also in the training data")  # here on purpose
        model.fit(examples, examples)
    figures = model.evaluate(examples)
    assert figures, "the metric gives no figure"
    assert all(map(math.isfinite, figures.values())), f"a figure is not finite: {figures}"
    parts = add_counts([model.count(examples[:1]), model.count(examples[1:])])
    for name, value in model.metric().figures(parts).items():
        assert_allclose(value, figures[name], atol=1e-3, err_msg=f"{name} summed over parts")

    def rendered(by: Modality[Any]) -> dict[str, list[str | bytes]]:
        predictions = by.predict(items)
        assert len(predictions) == len(items), "each item needs one prediction"
        return {name: list(map(form.render, predictions)) for name, form in by.formats.items()}

    expected = rendered(model)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.safetensors"))
        reopened = load(Path(folder, "model.safetensors"), model.device)
    assert rendered(reopened) == expected, "the saved model predicts otherwise"
    # Dask pickles a model that is in memory to send it to its workers.
    assert rendered(pickle.loads(pickle.dumps(reopened))) == expected, "a copy predicts otherwise"
