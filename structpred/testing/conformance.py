"""What every decoder, loss, trainer and modality must do."""

import math
import pickle
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from structpred.backend import Device, to_numpy
from structpred.decoders import Decoder
from structpred.derivation import HELD
from structpred.layers import Pass, Weights
from structpred.losses import Loss
from structpred.modality.base import Modality
from structpred.model.loading import load
from structpred.structures.metrics import add_counts
from structpred.training import minimize
from structpred.training.trainers import Adam, Trainer

from .cases import Case
from .plain import PlainNetwork, PlainReference, components, leaves_of


def check_decoder(decoder: Decoder, device: Device = "cpu", seed: int = 0) -> None:
    """Its trees are valid, scored as the network scores them, correct when held, and trainable."""
    for chain in (True,) if decoder.needs_chain else (False, True):
        for awkward in (False, True):
            settings = {"decoder": decoder, "loss": "margin"}
            case = Case.random([5, 1, 9, 2], settings, device, seed, chain=chain, awkward=awkward)
            for cost in (0.0, 0.5, HELD):
                _check_trees(case, decoder, cost)
        case.check_gradient()


def _check_trees(case: Case, decoder: Decoder, cost: float) -> None:
    search = case.search()
    derivation = decoder.decode(search, cost)
    _, scores, wrong, vectors = map(to_numpy, derivation.merges)
    for index, merges in enumerate(case.merges(derivation)):
        item, network = case.inputs[index], PlainNetwork(search, index)
        reference = PlainReference(item, case.correct[index])
        joins = len(components(item, frozenset(range(len(item))))) - 1
        for place, (number, merge) in enumerate(merges.items()):
            is_join = place >= len(merges) - joins
            assert is_join == (network.score(merge) == -math.inf), "only components join unlinked"
            if search.batch.is_chain:
                assert max(leaves_of(merge[0])) < min(leaves_of(merge[1])), "a chain lost its order"
            assert_allclose(scores[number], network.score(merge), atol=1e-3, err_msg="score")
            vector = vectors[search.batch.n_leaves + number]
            assert_allclose(vector, network.vector(merge), atol=1e-3, err_msg="vector")
            is_wrong = reference.is_wrong if decoder.pools_regions else reference.crosses
            assert wrong[number] == (is_wrong(merge) and not is_join), f"{merge} is misjudged"
            assert not (cost <= HELD and wrong[number]), "a held search made a wrong merge"


def check_loss(loss: Loss, device: Device = "cpu", seed: int = 0) -> None:
    """Its gradient matches its value on graphs and chains, and training on it lowers it."""
    for chain in (False, True):
        for awkward in (False, True):
            case = Case.random(
                [6, 1, 8], {"loss": loss}, device, seed, chain=chain, awkward=awkward
            )
            case.check_gradient()
        case = Case.random([6] * 4, {"loss": loss, "label_weight": 0}, "cpu", seed, chain=chain)
        objective, trainer = case.schema.network.objective, Adam(epochs=30, learning_rate=0.02)
        trained = minimize(objective, [case.shard], case.weights, trainer, device="cpu")
        before, after = case.gradient(case.weights)[0], case.gradient(trained)[0]
        assert after < before, f"training took the loss from {before} to {after}"


def check_trainer(trainer: Trainer, device: Device = "cpu") -> None:
    """It nears the minimum of a quadratic, reports its epochs, and is repeatable."""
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
    assert 1 <= len(distances) <= trainer.count_epochs(len(shards)), "epochs were misreported"
    assert min(distances) < 0.05, f"it ended {min(distances)} from the minimum, starting at 0.2"
    second = minimize(objective, shards, start, trainer, device=device, validate=validate)
    assert_allclose(to_numpy(first.flat), to_numpy(second.flat), atol=1e-6, err_msg="one seed")


def check_modality(model: Modality[Any], data: Sequence[Path]) -> None:
    """Trains an untrained model on `data`, which should be tiny, and uses it as the commands do."""
    examples = model.read_examples(data)
    assert len(examples) >= 2, "the check needs two examples or more"
    items = [example.item for example in examples]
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
