"""Trains the stages one after another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import Device
from structpred.layers import Pass, Weights
from structpred.training import minimize

from .ngrams import owners_of
from .regions import Features
from .reranking.reranker import Reranker
from .settings import CaptionSettings
from .stages.detector import calibrate
from .stages.maxent import NgramTable
from .stages.memory import Memory
from .stages.similarity import commonest_trigrams
from .system import Evidence, Schema, System
from .words import BRACKETS, Vocabulary, Words

Groups: TypeAlias = list[NDArray[Any]]

_LEAST_TO_TUNE = 30
"""Fewer dev images would give the re-ranker worse weights than it starts with."""
_FOLDS = 3
_IMAGES_PER_SHARD, _SENTENCES_PER_SHARD = 16, 32
_CONTRASTED, _CONTRAST_SHUFFLES = 64, 3
"""A caption's negatives are the rest of its shard, so the data is sharded in several ways."""


class Corpus(NamedTuple):
    features: Features
    captions: Sequence[Sequence[Words]]
    """Of each image."""

    def sentences(self) -> list[Words]:
        return list(chain.from_iterable(self.captions))


@dataclass
class Training:
    settings: CaptionSettings
    device: Device
    seed: int
    job: sp.Job
    earlier: System | None = None
    """A system to fine-tune."""

    def run(self, train: Corpus, dev: Corpus | None) -> tuple[System, Reranker]:
        system, reranker = System(self._schema(train), self.settings, self.device), Reranker()
        random = np.random.default_rng(self.seed)
        groups = _parts(random.permutation(len(train.captions)), _IMAGES_PER_SHARD)
        hazards = self._train_detector(system, train, groups)
        held = _observe(system, dev.features) if dev else None
        system.thresholds = calibrate(
            held.hazards if held else hazards,
            system.vocabulary.presence((dev or train).captions),
            self.settings.detector.precision,
        )
        self._train_maxent(system, train, hazards, groups)
        evidence = _observe(system, train.features)
        self._train_recurrent(system, train, evidence, random)
        self._train_similarity(system, train, evidence, random)
        sentences = train.sentences()
        system.memory = Memory.of(
            evidence.gists,
            Vocabulary.of_all(sentences, first=system.schema.words).encode(sentences),
            owners_of(train.captions),
            min(3, _least_images(len(train.captions))),
        )
        if dev and held and len(dev.captions) >= _LEAST_TO_TUNE:
            self.job.say(f"re-ranker: tuning on {len(dev.captions):,} images")
            reranker.tune(system, held, dev.captions, self.seed)
        return system, reranker

    def _schema(self, train: Corpus) -> Schema:
        count, earlier = len(train.captions), self.earlier and self.earlier.schema
        frequencies = Counter(word for each in train.captions for word in set().union(*each))
        for bracket in BRACKETS.values():
            del frequencies[bracket]
        if not frequencies:
            raise sp.StructpredError("the training captions hold no words")
        ranked = sorted(frequencies, key=lambda word: (-frequencies[word], word))
        least = min(_least_images(count), frequencies[ranked[0]])
        words = [word for word in ranked if frequencies[word] >= least][: self.settings.max_words]
        sentences = train.sentences()
        trigrams = commonest_trigrams(chain(*sentences), self.settings.similarity.trigrams)
        if earlier:  # what it knows keeps its place, and new words are added
            words = list(dict.fromkeys(earlier.words + words))
            trigrams = list(dict.fromkeys(earlier.trigrams + trigrams))
        vocabulary = Vocabulary(words)
        prior = np.array([(frequencies[w] + 0.5) / (count + 1) for w in vocabulary.words], "f")
        ngrams = NgramTable.of(
            vocabulary.encode(sentences),
            self.settings.maxent.min_ngram_count,
            earlier.ngrams if earlier else None,
        )
        if earlier:
            prior[: len(earlier.prior)] = earlier.prior
            return earlier._replace(words=words, trigrams=trigrams, ngrams=ngrams, prior=prior)
        sample = train.features.select(slice(None, None, 1 + count // 4000))
        return Schema(words, trigrams, ngrams, prior, *map(_moments, sample))

    def _train_detector(self, system: System, train: Corpus, groups: Groups) -> NDArray[Any]:
        """Returns each image's hazards by a detector that did not train on it.

        A language model that learned from the final detector's would trust it too much.
        """
        features, present = train.features, system.vocabulary.presence(train.captions)
        shards = [
            (system.standardize(features.select(group)).regions.astype(np.float16), present[group])
            for group in groups
        ]
        hazards = np.empty(present.shape, np.float32)
        folds = _FOLDS if len(groups) >= _FOLDS else 0
        for fold in range(folds):
            others = [shard for index, shard in enumerate(shards) if index % folds != fold]
            self._train(system, "detector", others, f" fold {fold + 1}")
            for group in groups[fold::folds]:
                hazards[group] = system.observe(features.select(group)).hazards
        self._train(system, "detector", shards)
        return hazards if folds else _observe(system, features).hazards

    def _train_maxent(
        self, system: System, train: Corpus, hazards: NDArray[Any], groups: Groups
    ) -> None:
        shards = []
        for group in groups:
            captions = [train.captions[image] for image in group]
            ids = system.vocabulary.encode(list(chain(*captions)))
            shards.append((system.blackboard(hazards[group]), ids, owners_of(captions)))
        self._train(system, "maxent", shards)

    def _train_recurrent(
        self, system: System, train: Corpus, evidence: Evidence, random: np.random.Generator
    ) -> None:
        sentences, owners = train.sentences(), owners_of(train.captions)
        summaries = evidence.summaries.astype(np.float16)
        by_length = np.argsort(random.random(len(sentences)) + [len(s) for s in sentences])
        shards = [
            (summaries[owners[rows]], system.vocabulary.encode([sentences[row] for row in rows]))
            for rows in _parts(by_length, _SENTENCES_PER_SHARD)
        ]
        self._train(system, "recurrent", shards)

    def _train_similarity(
        self, system: System, train: Corpus, evidence: Evidence, random: np.random.Generator
    ) -> None:
        sentences, owners = train.sentences(), owners_of(train.captions)
        summaries, spoken = evidence.summaries.astype(np.float16), Vocabulary.of_all(sentences)
        shards = []
        for _ in range(_CONTRAST_SHUFFLES):
            for rows in _parts(random.permutation(len(sentences)), _CONTRASTED):
                ids = spoken.encode([sentences[row] for row in rows])
                text = system.speller.spell(ids, spoken.words)
                shards.append((summaries[owners[rows]], text, owners[rows]))
        self._train(system, "similarity", shards)

    def _train(self, system: System, stage: str, shards: list[Any], note: str = "") -> None:
        trainer = getattr(self.settings, stage).trainer
        if self.settings.epochs:
            trainer = trainer.updated({"epochs": self.settings.epochs})
        weights = minimize(
            partial(_objective, system.layers[stage]),
            shards,
            self._first_weights(system, stage),
            trainer,
            device=self.device,
            seed=self.seed,
            job=self.job,
            title=stage + note,
        )
        # As the model file will hold them, so that saving changes no prediction.
        weights.flat[...] = weights.flat.astype(np.float16)
        system.weights[stage] = weights

    def _first_weights(self, system: System, stage: str) -> Weights:
        weights = Weights.initial(system.layers[stage].parameters(), self.seed)
        if self.earlier is not None:
            for name, learned in self.earlier.weights[stage].state().items():
                places: Any = tuple(map(slice, learned.shape))
                if name == "maxent.ngrams":
                    places = system.schema.ngrams.places_of(self.earlier.schema.ngrams)
                weights[name][places] = learned
        return weights


def _objective(layer: Any, run: Pass, shard: Any) -> float:
    widened = (x.astype(np.float32) if getattr(x, "dtype", "") == np.float16 else x for x in shard)
    loss: float = layer.loss(run, *widened)
    return loss


def _least_images(count: int) -> int:
    """In how many of so many images a word must occur to be learned."""
    return min(5, 1 + count // 400)


def _observe(system: System, features: Features) -> Evidence:
    parts = _parts(np.arange(len(features.summaries)), _IMAGES_PER_SHARD)
    return Evidence.join(system.backend.map(lambda p: system.observe(features.select(p)), parts))


def _moments(values: NDArray[Any]) -> NDArray[np.float32]:
    rows = values.reshape(-1, values.shape[-1]).astype(np.float32)
    deviations = rows.std(axis=0)
    # A feature that hardly varies in a few images may vary in the next.
    floor = 0.1 * deviations.mean() or 1.0
    return np.stack([rows.mean(axis=0), deviations.clip(min=floor)])


def _parts(rows: NDArray[Any], size: int) -> Groups:
    return np.array_split(rows, -(-len(rows) // size))
