"""A predicted caption, with the evidence for each of its words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from .data.datasets import Picture
from .regions import Region, Regions
from .stages.detector import probabilities
from .system import Evidence
from .words import END, Ids, Vocabulary, Words, detokenize


class GroundedWord(NamedTuple):
    """A word, and the region of the image that speaks for it."""

    word: str
    probability: float
    """The detector's, that a caption of this image holds the word."""
    region: Region


class Candidate(NamedTuple):
    """A sentence, and a score that compares it only with others for the same image."""

    text: str
    score: float


@dataclass(frozen=True, eq=False, repr=False)
class Caption:
    """An image's caption, the other candidates, and the evidence for its words."""

    picture: Picture
    size: tuple[int, int]
    """The upright image's width and height."""
    ranked: Ids
    """The candidates, best first."""
    scores: NDArray[Any]
    detected: NDArray[np.bool_]
    evidence: Evidence
    """Of this image alone."""
    regions: Regions
    vocabulary: Vocabulary
    read: Callable[[object], Image]
    """Decodes `picture.source` as the encoder saw it."""

    @property
    def tokens(self) -> Words:
        """The caption's words, as the metrics count them."""
        return self.vocabulary.decode(self.ranked[0])

    @property
    def text(self) -> str:
        """The caption, in lower case."""
        return detokenize(self.tokens)

    @cached_property
    def words(self) -> list[GroundedWord]:
        """The caption's words in order, each with its probability and region."""
        return self._grounded(self.ranked[0][self.ranked[0] != END])

    @cached_property
    def detections(self) -> list[GroundedWord]:
        """The words that the detector found, the likeliest first."""
        ids = np.flatnonzero(self.detected)
        return self._grounded(ids[np.argsort(-self.evidence.hazards[0, ids], kind="stable")])

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Best first, so the first is the caption itself."""
        texts = (detokenize(self.vocabulary.decode(ids)) for ids in self.ranked)
        return list(map(Candidate, texts, self.scores.tolist()))

    def _grounded(self, ids: NDArray[Any]) -> list[GroundedWord]:
        showing = np.unpackbits(self.evidence.regions[0, ids], axis=1).astype(np.bool_)
        chances = probabilities(self.evidence.hazards[0, ids]).tolist()
        return [
            GroundedWord(
                self.vocabulary.words[word], chance, self.regions.union(chosen.nonzero()[0])
            )
            for word, chance, chosen in zip(ids.tolist(), chances, showing, strict=True)
        ]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Caption {self.text!r}>"
