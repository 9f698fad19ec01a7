"""The settings of a caption model."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

import structpred as sp

Generators: TypeAlias = Literal["maxent", "recurrent", "both"]
Reranking: TypeAlias = Literal["none", "similarity", "consensus"]

Width = Annotated[int, Field(ge=1, le=4096)]
Beam = Annotated[int, Field(ge=1, le=500)]
ListSize = Annotated[int, Field(ge=1, le=5000)]
Length = Annotated[int, Field(ge=1, le=100)]
Share = Annotated[float, Field(ge=0, lt=1)]


class DetectorSettings(sp.Settings):
    """Of the word detector. Its thresholds aim at `precision` on dev data."""

    precision: sp.Changeable[Annotated[float, Field(gt=0, le=1)]] = 0.5
    trainer: sp.Changeable[sp.Trainer] = sp.Adam(effort=0.08, learning_rate=2e-3, weight_decay=0)


class MaxentSettings(sp.Settings):
    """Of the maximum-entropy generator, whose `beam` yields so many `candidates`."""

    beam: sp.Changeable[Beam] = 20
    candidates: sp.Changeable[ListSize] = 50
    coverage: sp.Changeable[Annotated[float, Field(ge=0)]] = 1.5  # reward for each detected word
    min_ngram_count: sp.Changeable[Annotated[int, Field(ge=1)]] = 2
    trainer: sp.Changeable[sp.Trainer] = sp.Adam(effort=0.1, learning_rate=0.15, weight_decay=0.05)


class RecurrentSettings(sp.Settings):
    """Of the recurrent generator, with word vectors of this `width` and so many GRU `units`."""

    beam: sp.Changeable[Beam] = 14
    candidates: sp.Changeable[ListSize] = 40
    width: Width = 128
    units: Width = 256
    dropout: sp.Changeable[Share] = 0.3
    trainer: sp.Changeable[sp.Trainer] = sp.Adam(effort=0.4, learning_rate=4e-3, weight_decay=0.1)


class SimilaritySettings(sp.Settings):
    """Of the image-text similarity model. `smoothing` scales the cosines in its softmax."""

    width: Width = 128
    trigrams: sp.Changeable[Annotated[int, Field(ge=1)]] = 3000
    smoothing: sp.Changeable[Annotated[float, Field(gt=0, le=100)]] = 8.0
    dropout: sp.Changeable[Share] = 0.5
    trainer: sp.Changeable[sp.Trainer] = sp.Adam(effort=0.15, learning_rate=4e-3, weight_decay=0.1)


class CaptionSettings(sp.Settings):
    """The settings of the `caption` modality. docs/captions.md explains each."""

    images: sp.Changeable[Path | None] = None
    subset: sp.Changeable[bool] = False  # lets `score` leave out the images that have no prediction

    generator: sp.Changeable[Generators] = "both"
    rerank: sp.Changeable[Reranking] = "consensus"
    max_length: sp.Changeable[Length | None] = None  # None: by the training captions

    featurizer: sp.Featurizer | None = None
    regions: sp.Changeable[Literal["grid", "tree"]] = "grid"
    grid: Annotated[int, Field(ge=1, le=16)] = 7
    scene_model: sp.Changeable[str] = "scenes"
    max_words: sp.Changeable[Annotated[int, Field(ge=1, le=50_000)]] = 5000
    holdout: sp.Changeable[Share] = 0.1
    epochs: sp.Changeable[Annotated[int, Field(ge=1)] | None] = None  # of every stage
    detector: DetectorSettings = DetectorSettings()
    maxent: MaxentSettings = MaxentSettings()
    recurrent: RecurrentSettings = RecurrentSettings()
    similarity: SimilaritySettings = SimilaritySettings()

    def to_state(self) -> dict[str, Any]:
        # These describe one command's data, so they must not follow the model to the next.
        return {k: v for k, v in super().to_state().items() if k not in ("images", "subset")}
