"""Trains the stages one after another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import Device
from structpred.layers import Pass, Weights
from structpred.training import minimize
from structpred_caption.ngrams import owners_of
from structpred_caption.reranking.reranker import Reranker
from structpred_caption.settings import CaptionSettings
from structpred_caption.stages.detector import calibrate
from structpred_caption.stages.memory import Memory
from structpred_caption.system import Evidence, System
from structpred_caption.words import Vocabulary

from .corpus import Corpus, Groups, Shards
from .start import first_weights, is_same_task, least_images, make_schema

_LEAST_TO_TUNE = 30
"""Fewer dev images would give the re-ranker worse weights than it starts with."""
_FOLDS = 3


@dataclass
class Training:
    """One run of training.

    Attributes:
        settings: Of the model.
        device: Where the work is done.
        seed: Seeds all that is random.
        job: Progress reports, checkpoints and a Dask client.
        train: The training data.
        dev: Sets the detector's thresholds and the re-ranker's weights.
        earlier: A system to fine-tune.
        earlier_reranker: That system's.
    """

    settings: CaptionSettings
    device: Device
    seed: int
    job: sp.Job
    train: Corpus
    dev: Corpus | None = None
    earlier: System | None = None
    earlier_reranker: Reranker | None = None

    _kept: System | None = field(init=False)  # `earlier`, where it is tuned gently
    _system: System = field(init=False)

    def __post_init__(self) -> None:
        earlier = self.earlier
        self._kept = earlier if earlier and is_same_task(earlier, self.train) else None
        before = len(self._kept.memory.vectors) if self._kept else 0
        schema = make_schema(self.train, self.settings, earlier.schema if earlier else None, before)
        self._system = System(schema, self.settings, self.device)

    def run(self) -> tuple[System, Reranker]:
        """Trains the detector, both generators, the similarity model and the re-ranker."""
        system, train, dev = self._system, self.train, self.dev
        if self.earlier and not self._kept:
            self.job.say("many of these captions' words are new, so the model is trained in full")
        random = np.random.default_rng(self.seed)
        groups = train.groups(random)
        hazards = self._train_detector(groups)
        held = dev.observed(system) if dev else None
        system.thresholds = self._thresholds(held.hazards if held else hazards)

        def train_stage(stage: str, shards: Callable[[Corpus, Evidence], Shards]) -> None:
            training = shards(train, evidence)
            self._train(stage, training, shards(dev, held) if dev and held and self._kept else None)

        self._train(
            "maxent",
            train.maxent_shards(system, hazards, groups),
            dev.maxent_shards(system, held.hazards, dev.groups()) if dev and held else None,
        )
        evidence = train.observed(system)
        train_stage("recurrent", lambda data, seen: data.recurrent_shards(system, seen, random))
        train_stage("similarity", lambda data, seen: data.similarity_shards(system, seen, random))
        system.memory = self._memory(evidence)
        reranker = Reranker()
        if self._kept and self.earlier_reranker:
            reranker.restore(self.earlier_reranker.weights)
        if dev and held and len(dev.captions) >= _LEAST_TO_TUNE:
            self.job.say(f"re-ranker: tuning on {len(dev.captions):,} images")
            reranker.tune(system, held, dev.captions, self.seed)
        return system, reranker

    def _train_detector(self, groups: Groups) -> NDArray[Any]:
        """Returns each image's hazards by a detector that did not train on it.

        A language model that learned from the final detector's would trust it too much.
        """
        system, dev = self._system, self.dev
        shards = self.train.detector_shards(system, groups)
        held = dev.detector_shards(system, dev.groups()) if dev and self._kept else None
        hazards = np.empty((len(self.train.captions), len(system.vocabulary)), np.float32)
        folds = _FOLDS if len(groups) >= _FOLDS else 0
        for fold in range(folds):
            others = [shard for index, shard in enumerate(shards) if index % folds != fold]
            self._train("detector", others, held, f" fold {fold + 1}")
            for group in groups[fold::folds]:
                hazards[group] = system.observe(self.train.features.select(group)).hazards
        self._train("detector", shards, held)
        return hazards if folds else self.train.observed(system).hazards

    def _thresholds(self, hazards: NDArray[Any]) -> NDArray[Any]:
        vocabulary, detector = self._system.vocabulary, self.settings.detector
        if self._kept and "precision" not in detector.model_fields_set:
            # A few images would set them worse. Rare words share one, which new words join.
            known = self._kept.thresholds
            return np.pad(known, (0, len(vocabulary) - len(known)), mode="edge")
        present = vocabulary.presence((self.dev or self.train).captions)
        return calibrate(hazards, present, detector.precision)

    def _memory(self, evidence: Evidence) -> Memory:
        sentences, captions = self.train.sentences(), self.train.captions
        ids = Vocabulary.of_all(sentences, first=self._system.schema.words).encode(sentences)
        least, kept = min(3, least_images(len(captions))), self._kept and self._kept.memory
        return Memory.of(evidence.gists, ids, owners_of(captions), least, kept or None)

    def _train(self, stage: str, shards: Shards, held: Shards | None, note: str = "") -> None:
        """In gentle tuning, the `held` shards choose among the epochs and the first weights."""
        system, gentle = self._system, self._kept is not None
        trainer = getattr(self.settings, stage).trainer
        # A number of epochs that came with the earlier model was meant for training from scratch.
        if self.settings.epochs and (not gentle or "epochs" in self.settings.model_fields_set):
            trainer = trainer.updated({"epochs": self.settings.epochs})
        objective, backend = partial(_objective, system.layers[stage]), system.backend

        def validate(weights: Weights) -> tuple[str, float]:
            run = Pass(backend, weights)
            losses = backend.map(lambda shard: objective(run, backend.put(shard)), held or ())
            return "log-likelihood", -sum(losses) / len(losses)

        weights = minimize(
            objective,
            shards,
            first_weights(system, stage, self.seed, self.earlier, gentle),
            trainer,
            device=self.device,
            seed=self.seed,
            validate=validate if gentle and held else None,
            fine_tune=gentle,
            job=self.job,
            title=stage + note,
        )
        # As the model file will hold them, so that saving changes no prediction.
        weights.flat[...] = weights.flat.astype(np.float16)
        system.weights[stage] = weights


def _objective(layer: Any, run: Pass, shard: Any) -> float:
    widened = (x.astype(np.float32) if getattr(x, "dtype", "") == np.float16 else x for x in shard)
    loss: float = layer.loss(run, *widened)
    return loss
