"""Encoded images with their captions, and the shards that each stage learns from."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structpred_caption.ngrams import owners_of
from structpred_caption.regions import Features
from structpred_caption.system import Evidence, System
from structpred_caption.words import Vocabulary, Words

Groups: TypeAlias = list[NDArray[Any]]
Shards: TypeAlias = list[tuple[Any, ...]]

_IMAGES_PER_SHARD, _SENTENCES_PER_SHARD = 16, 32
_CONTRASTED, _CONTRAST_SHUFFLES = 64, 3
"""A caption's negatives are the rest of its shard, so the data is sharded in several ways."""


class Corpus(NamedTuple):
    """Images' `features`, and each image's `captions`."""

    features: Features
    captions: Sequence[Sequence[Words]]

    def sentences(self) -> list[Words]:
        """All the captions, image after image."""
        return list(chain.from_iterable(self.captions))

    def groups(self, random: np.random.Generator | None = None) -> Groups:
        """The images' numbers, a shard's worth at a time, in order or shuffled by `random`."""
        count = len(self.captions)
        return _parts(random.permutation(count) if random else np.arange(count), _IMAGES_PER_SHARD)

    def observed(self, system: System) -> Evidence:
        """What the detector of `system` finds in the images."""
        parts = map(self.features.select, self.groups())
        return Evidence.join(system.backend.map(system.observe, parts))

    def detector_shards(self, system: System, groups: Groups) -> Shards:
        """For each of the `groups`: its regions, and which words its captions hold."""
        features, present = self.features, system.vocabulary.presence(self.captions)
        return [
            (system.standardize(features.select(group)).regions.astype(np.float16), present[group])
            for group in groups
        ]

    def maxent_shards(self, system: System, hazards: NDArray[Any], groups: Groups) -> Shards:
        """For each of the `groups`: its detections by [images, words] `hazards`, and captions."""
        shards: Shards = []
        for group in groups:
            captions = [self.captions[image] for image in group]
            ids = system.vocabulary.encode(list(chain(*captions)))
            shards.append((system.blackboard(hazards[group]), ids, owners_of(captions)))
        return shards

    def recurrent_shards(
        self, system: System, evidence: Evidence, random: np.random.Generator
    ) -> Shards:
        """Captions of like length, each with its image's summary from `evidence`."""
        sentences, owners = self.sentences(), owners_of(self.captions)
        summaries = evidence.summaries.astype(np.float16)
        by_length = np.argsort(random.random(len(sentences)) + [len(s) for s in sentences])
        return [
            (summaries[owners[rows]], system.vocabulary.encode([sentences[row] for row in rows]))
            for rows in _parts(by_length, _SENTENCES_PER_SHARD)
        ]

    def similarity_shards(
        self, system: System, evidence: Evidence, random: np.random.Generator
    ) -> Shards:
        """Spelled captions, each with its image's summary from `evidence`, and its number."""
        sentences, owners = self.sentences(), owners_of(self.captions)
        summaries, spoken = evidence.summaries.astype(np.float16), Vocabulary.of_all(sentences)
        shards: Shards = []
        for _ in range(_CONTRAST_SHUFFLES):
            for rows in _parts(random.permutation(len(sentences)), _CONTRASTED):
                ids = spoken.encode([sentences[row] for row in rows])
                text = system.speller.spell(ids, spoken.words)
                shards.append((summaries[owners[rows]], text, owners[rows]))
        return shards


def _parts(rows: NDArray[Any], size: int) -> Groups:
    return np.array_split(rows, -(-len(rows) // size))
