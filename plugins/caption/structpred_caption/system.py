"""The trained stages, and what each computes from an image's features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import Backend, Device, is_on_gpu, to_numpy
from structpred.layers import Pass, Weights
from structpred.storage import State

from .checks import checked, checked_strings, require
from .regions import Features
from .settings import CaptionSettings
from .stages.detector import NoisyOr, detected, probabilities
from .stages.maxent import Blackboard, MaxentGenerator, NgramTable
from .stages.memory import Memory
from .stages.recurrent import RecurrentGenerator
from .stages.search import Hypotheses, beam_search, log_likelihoods
from .stages.similarity import Similarity, Speller
from .words import Ids, Vocabulary, Words

GENERATORS = ("maxent", "recurrent")
_SENTENCES_AT_ONCE = 128


class Schema(NamedTuple):
    """What the training data decides before any weight is learned."""

    words: list[str]
    trigrams: list[str]
    ngrams: NgramTable
    prior: NDArray[np.float32]
    """The share of training images whose captions hold each word."""
    region_moments: NDArray[np.float32]
    """The features' means, then their standard deviations."""
    summary_moments: NDArray[np.float32]

    def state(self) -> State:
        """As JSON with arrays in it."""
        return self._asdict() | {"ngrams": self.ngrams._asdict()}

    @classmethod
    def restore(cls, state: State) -> "Schema":
        """From a `state`, which comes from an untrusted file."""
        words = checked_strings(state, "words")
        size = len(Vocabulary(words))
        prior = checked(state, "prior", np.float32, size)
        regions = checked(state, "region_moments", np.float32, 2, None)
        summaries = checked(state, "summary_moments", np.float32, 2, 2 * regions.shape[1])
        require(prior.min() > 0 and prior.max() < 1, "prior")
        require(min(regions[1].min(), summaries[1].min()) > 0, "moments")
        ngrams = NgramTable.restore(state["ngrams"], size)
        return cls(words, checked_strings(state, "trigrams"), ngrams, prior, regions, summaries)


class Evidence(NamedTuple):
    """All that the later stages know of some images, on the host."""

    summaries: NDArray[Any]
    """Standardized."""
    hazards: NDArray[Any]
    regions: NDArray[Any]
    """[images, words, bits]: which regions show the word, packed."""

    def select(self, rows: Any) -> "Evidence":
        """That of the images at `rows`, a slice or a list of indices."""
        return Evidence(*(part[rows] for part in self))

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """That of the images of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def gists(self) -> NDArray[Any]:
        """The encoder's own summaries, by which images are compared with one another."""
        return self.summaries[:, : self.summaries.shape[1] // 2]


class System:
    """Training fills in the weights, the thresholds and the memory."""

    thresholds: NDArray[np.float32]
    memory: Memory

    def __init__(self, schema: Schema, settings: CaptionSettings, device: Device) -> None:
        self.schema, self.settings, self.device = schema, settings, device
        self.vocabulary, self.speller = Vocabulary(schema.words), Speller(schema.trigrams)
        self.weights: dict[str, Weights] = {}
        words, width = len(self.vocabulary), schema.region_moments.shape[1]
        recurrent, similarity = settings.recurrent, settings.similarity
        self.layers: dict[str, Any] = {
            "detector": NoisyOr(width, schema.prior),
            "maxent": MaxentGenerator(schema.prior, schema.ngrams),
            "recurrent": RecurrentGenerator(
                2 * width, words, recurrent.width, recurrent.units, recurrent.dropout
            ),
            "similarity": Similarity(
                2 * width,
                len(schema.trigrams),
                similarity.width,
                similarity.smoothing,
                similarity.dropout,
            ),
        }

    @property
    def backend(self) -> Backend:
        """The device's arrays and kernels."""
        return sp.get_backend(self.device)

    def standardize(self, features: Features) -> Features:
        """`features`, scaled as the training images' were to a mean of 0 and a variance of 1."""
        moments = self.schema.region_moments, self.schema.summary_moments
        if features.regions.shape[2] != moments[0].shape[1]:
            raise sp.StructpredError("the model was trained with another image encoder")
        return Features(*((x - m[0]) / m[1] for x, m in zip(features, moments, strict=True)))

    def observe(self, features: Features) -> Evidence:
        """Runs the word detector on `features`."""
        features = self.standardize(features)
        found, _ = self.layers["detector"](
            self._run("detector"), self.backend.put(features.regions)
        )
        hazards, regions = map(to_numpy, found)
        return Evidence(features.summaries, hazards, np.packbits(regions.swapaxes(1, 2), axis=2))

    def blackboard(self, hazards: NDArray[Any]) -> Blackboard:
        """What the maximum-entropy model is told of [images, words] `hazards`."""
        surprise = np.log(probabilities(hazards) / self.schema.prior).clip(-5, 5)
        return Blackboard(detected(hazards, self.thresholds), surprise)

    def search(self, generator: str, evidence: Evidence) -> Hypotheses:
        """The sentences that the beam of a `generator` finishes for the images of `evidence`."""
        width = getattr(self.settings, generator).beam
        longest = self.settings.max_length or round(1.3 * self.memory.mean_length) + 1
        return beam_search(*self._generating(generator, evidence), width, longest)

    def likelihoods(self, generator: str, evidence: Evidence, ids: Ids, images: Any) -> Any:
        """The log-likelihood of each row of `ids`. `images` gives each its row of `evidence`."""
        return log_likelihoods(*self._generating(generator, evidence), ids, images)

    def image_vectors(self, evidence: Evidence) -> Any:
        """[images, width]: the unit vectors of the images of `evidence`."""
        tower, summaries = self.layers["similarity"].image, self.backend.put(evidence.summaries)
        return to_numpy(tower(self._run("similarity"), summaries)[0])

    def sentence_vectors(self, ids: Ids, words: Sequence[str]) -> Any:
        """[sentences, width]: the unit vectors of `ids`, which index `words`."""
        layer, run = self.layers["similarity"], self._run("similarity")
        parts = np.split(ids, range(_SENTENCES_AT_ONCE, len(ids), _SENTENCES_AT_ONCE))
        spelled = (self.backend.put(self.speller.spell(part, words)) for part in parts)
        return np.concatenate([to_numpy(layer(run, text)[0]) for text in spelled])

    def text_vectors(self, sentences: Sequence[Words]) -> Any:
        """Of any sentences, with words outside the vocabulary too."""
        spoken = Vocabulary.of_all(sentences)
        return self.sentence_vectors(spoken.encode(sentences), spoken.words)

    def _run(self, stage: str) -> Pass:
        if self.backend.name == "cuda" and not is_on_gpu(self.weights[stage].flat):
            self.weights[stage] = self.weights[stage].to(self.backend)  # it was unpickled
        return Pass(self.backend, self.weights[stage])

    def _generating(self, generator: str, evidence: Evidence) -> tuple[Pass, Any, Any]:
        given = self.blackboard(evidence.hazards) if generator == "maxent" else evidence.summaries
        return self._run(generator), self.layers[generator], self.backend.put(given)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may be opened where there is no GPU, so its weights are NumPy's."""
        host = sp.get_backend("cpu")
        return {**vars(self), "weights": {k: part.to(host) for k, part in self.weights.items()}}

    def state(self) -> State:
        """All that was learned."""
        return {
            "schema": self.schema.state(),
            "weights": {name: part.state(np.float16) for name, part in self.weights.items()},
            "thresholds": self.thresholds,
            "memory": self.memory.state(),
        }

    @classmethod
    def restore(cls, state: State, settings: CaptionSettings, device: Device) -> "System":
        """From the `state` in an untrusted file, with these `settings`, on `device`."""
        system = cls(Schema.restore(state["schema"]), settings, device)
        for name, layer in system.layers.items():
            weights = Weights.restore(layer.parameters(), state["weights"][name])
            system.weights[name] = weights.to(system.backend)
        system.thresholds = checked(state, "thresholds", np.float32, len(system.vocabulary))
        system.memory = Memory.restore(state["memory"], system.schema.region_moments.shape[1])
        return system
