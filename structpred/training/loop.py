"""The training loop of any network: gradients, progress, the best epoch and checkpoints."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from structpred.backend import Array, Backend, Device, get_backend, namespace
from structpred.errors import StructpredError
from structpred.layers import Weights
from structpred.storage import read_state, write_state
from structpred.threads import serial_blas

from .cluster import averaging_on
from .gradients import Averaging, Join, Objective, averaging_here
from .job import Job
from .trainers import Trainer

Validation: TypeAlias = Callable[[Weights], tuple[str, float]]

CHECKPOINT_SECONDS = 5.0


def minimize(
    objective: Objective,
    shards: Sequence[Any],
    weights: Weights,
    trainer: Trainer,
    *,
    device: Device = "auto",
    seed: int = 0,
    validate: Validation | None = None,
    fine_tune: bool = False,
    join: Join | None = None,
    job: Job | None = None,
    title: str = "training",
) -> Weights:
    """Minimizes the mean of `objective(run, shard)` over the shards, starting from `weights`.

    Args:
        objective: Returns a shard's loss, and adds its gradient to the `Pass`.
        shards: Each is any nest of tuples, lists and dicts. Its arrays are moved to the device.
        weights: The first weights, which are left as they are.
        trainer: Takes the steps.
        device: Where the work is done.
        seed: Decides the order of the shards, and the dropout.
        validate: Gives a figure's name and value for the weights after each epoch.
        fine_tune: Whether `weights` are trained already. The trainer is then gentle, except in
            what the user has set, and the first weights compete as epoch 0.
        join: Makes one shard, or a few, out of those of a step, so that a GPU takes one pass.
        job: Progress reports, checkpoints and a Dask client.
        title: Names this training in the reports.

    Returns:
        On the device, the weights with the highest figure; without `validate`, the last ones.
    """
    job, backend = job or Job(), get_backend(device)
    weights = Weights(weights.shapes, backend.put(weights.flat).copy())
    trainer = trainer.for_fine_tuning(len(shards)) if fine_tune else trainer
    epochs = trainer.count_epochs(len(shards))
    progress = _Progress(weights, job, job.next_checkpoint(), title, epochs, validate)
    progress.resume(backend)
    if fine_tune and validate and not progress.epoch:
        job.say(f"{title}: epoch 0/{epochs}{progress.compete()}")
    averaging = averaging_here if job.client is None else partial(averaging_on, job.client)
    if progress.epoch < epochs:
        with (
            serial_blas(),
            averaging(objective, shards, weights, device, join) as average,
            job.bar(title, None, "shard") as bar,
        ):
            problem = _Problem(backend, weights.flat, len(shards), seed, average, bar)

            def finish(loss: float) -> None:
                progress.finish_epoch(loss)
                bar.reset(len(shards))

            bar.reset(len(shards))
            trainer.run(problem, range(progress.epoch, epochs), progress.trainer_state, finish)
        progress.close()
    return weights if progress.best is None else Weights(weights.shapes, progress.best)


@dataclass
class _Problem:
    backend: Backend
    weights: Array
    n_shards: int
    seed: int
    average: Averaging
    bar: Any

    def gradient(self, shards: Sequence[int], step: int | None) -> tuple[float, Array]:
        tasks = [(shard, None if step is None else (self.seed, step, shard)) for shard in shards]
        loss, gradient = self.average(tasks)
        if not math.isfinite(loss):
            raise StructpredError(
                f"the loss became {loss}, so training has diverged: "
                "lower the learning rate, and check the features for extreme values"
            )
        self.bar.update(len(shards))
        return loss, gradient


@dataclass
class _Progress:
    """How far training has come."""

    weights: Weights
    job: Job
    checkpoint: Path | None
    title: str
    epochs: int
    validate: Validation | None
    epoch: int = 0
    best: Array = None
    best_value: float = 0.0
    best_epoch: int = 0
    trainer_state: dict[str, Any] = field(default_factory=dict)
    _saved_at: float = -math.inf
    _said_at: float = -math.inf

    def resume(self, backend: Backend) -> None:
        if not (self.job.resume and self.checkpoint and self.checkpoint.exists()):
            return
        saved = backend.put(read_state(self.checkpoint))
        if saved["epochs"] != self.epochs or saved["weights"].shape != self.weights.flat.shape:
            raise StructpredError(f"{self.checkpoint} is from a run with other data or settings")
        self.weights.flat[...] = saved["weights"]
        self.epoch, self.trainer_state = saved["epoch"], saved["trainer"]
        self.best, self.best_value, self.best_epoch = saved["best"]
        self.job.say(f"{self.title}: resuming after epoch {self.epoch} of {self.epochs}")

    def finish_epoch(self, loss: float) -> None:
        if not namespace(self.weights.flat).isfinite(self.weights.flat).all():
            raise StructpredError(
                "the weights overflowed, so training has diverged: lower the learning rate"
            )
        self.epoch += 1
        line = f"{self.title}: epoch {self.epoch}/{self.epochs}  loss {loss:.4f}{self.compete()}"
        if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self._save()
        if self.validate or self.epoch == self.epochs or time.monotonic() - self._said_at > 1:
            self.job.say(line)
            self._said_at = time.monotonic()

    def compete(self) -> str:
        """Keeps the weights if they are the best so far, and returns their figure as text."""
        if self.validate is None:
            return ""
        name, value = self.validate(self.weights)
        if math.isnan(value):  # the dev data cannot tell epochs apart
            return f"  dev {name} undefined"
        if self.best is None or value >= self.best_value:
            self.best, self.best_value, self.best_epoch = (
                self.weights.flat.copy(),
                value,
                self.epoch,
            )
        return f"  dev {name} {value:.4f}"

    def close(self) -> None:
        self.epoch = self.epochs  # a trainer may converge early
        self._save()
        if self.best is not None:
            self.job.say(f"{self.title}: keeping epoch {self.best_epoch} ({self.best_value:.4f})")

    def _save(self) -> None:
        if self.checkpoint is None:
            return
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        state = {
            "epoch": self.epoch,
            "epochs": self.epochs,
            "weights": self.weights.flat,
            "trainer": self.trainer_state,
            "best": [self.best, self.best_value, self.best_epoch],
        }
        write_state(self.checkpoint, state)
        self._saved_at = time.monotonic()
