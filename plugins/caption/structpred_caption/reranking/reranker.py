"""Stage 3: from the generators' lists of candidates to an order of merit."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from structpred.storage import State
from structpred_caption.checks import checked
from structpred_caption.ngrams import extend_hash, lengths_of, sentence_hashes
from structpred_caption.scoring.scores import Comparison
from structpred_caption.settings import Generators, Reranking
from structpred_caption.stages.detector import detected, probabilities
from structpred_caption.stages.search import Hypotheses
from structpred_caption.system import GENERATORS, Evidence, System
from structpred_caption.words import END, Ids, Words

from . import mert

IMAGES_AT_ONCE = 16
UNTUNED = {
    "maxent": 0.02,  # the generators' log-likelihoods
    "recurrent": 0.02,
    "per_word": 0.0,  # their sum over the length
    "log_rank": 0.0,  # by that sum
    "length": 0.0,
    "detected": 0.0,  # how many detected words it uses
    "support": 0.0,  # the detector's log-probability of its least likely word
    "similarity": 0.5,
    "consensus": 1.0,
}
"""A sentence's features, with their weights where there is no dev data. Tuning starts here."""


class Candidates(NamedTuple):
    """In order of their images."""

    ids: Ids
    images: NDArray[Any]
    features: NDArray[Any]


def propose(
    system: System, evidence: Evidence, generator: Generators, rerank: Reranking
) -> Candidates:
    """The M-best lists. Features that these choices leave out are zero."""
    names = GENERATORS if generator == "both" else (generator,)
    board = detected(evidence.hazards, system.thresholds)

    def scored_list(author: str) -> tuple[Any, ...]:
        ids, images, own = _m_best(system, evidence, author, board)
        scores = [
            own if n == author else system.likelihoods(n, evidence, ids, images) for n in names
        ]
        return ids, images, np.stack(scores, axis=1)

    # Side by side, where the cores are not already taken by other images.
    lists = system.backend.map(scored_list, names)
    ids, images, likelihoods = map(np.concatenate, zip(*lists, strict=True))
    _, distinct = np.unique(extend_hash(sentence_hashes(ids), images), return_index=True)
    rows = distinct[np.argsort(images[distinct], kind="stable")]
    ids, images = ids[rows], images[rows]

    values = {name: np.zeros(len(ids)) for name in UNTUNED}
    values |= dict(zip(names, likelihoods[rows].T.astype(float), strict=True))
    values["detected"] = _coverage(board, ids, images)
    if rerank != "none":
        total, lengths = values["maxent"] + values["recurrent"], lengths_of(ids)
        chances = np.log(probabilities(evidence.hazards[images[:, None], ids]))
        sentences = system.sentence_vectors(ids[:, : lengths.max() + 1], system.vocabulary.words)
        values |= {
            "per_word": total / (lengths + 1),
            "log_rank": np.log1p(_ranks(total, images)),
            "length": lengths,
            "support": chances.min(axis=1, where=ids != END, initial=0),
            "similarity": (sentences * system.image_vectors(evidence)[images]).sum(axis=1),
        }
    if rerank == "consensus":
        values["consensus"] = system.memory.consensus(evidence.gists, ids, images)
    return Candidates(ids, images, np.stack(list(values.values()), axis=1))


def _m_best(system: System, evidence: Evidence, generator: str, board: NDArray[Any]) -> Hypotheses:
    found, most = system.search(generator, evidence), getattr(system.settings, generator).candidates
    scores = found.log_likelihoods
    if generator == "maxent":
        scores = scores + system.settings.maxent.coverage * _coverage(
            board, found.ids, found.images
        )
    return found.select(_ranks(scores, found.images) < most)


def _coverage(board: NDArray[Any], ids: Ids, images: NDArray[Any]) -> Any:
    """How many different detected words each sentence uses."""
    ordered = np.sort(ids, axis=1)
    return (board[images[:, None], ordered] & (np.diff(ordered, prepend=-1) != 0)).sum(axis=1)


def _ranks(scores: NDArray[Any], images: NDArray[Any]) -> NDArray[Any]:
    """Each score's place among those of its image, from 0 for the highest."""
    order = np.lexsort((-scores, images))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - images[order].searchsorted(images[order])
    return ranks


class Reranker:
    """Holds weights for every choice of generator and re-ranking, so prediction can pick any."""

    def __init__(self) -> None:
        choices = product(get_args(Generators), ("similarity", "consensus"))
        untuned = np.array(list(UNTUNED.values()), np.float32)
        self.weights = {f"{generator}+{rerank}": untuned for generator, rerank in choices}

    def rank(self, system: System, evidence: Evidence) -> list[tuple[Ids, NDArray[Any]]]:
        """Each image's candidates and their scores, best first."""
        generator, rerank = system.settings.generator, system.settings.rerank
        ids, images, features = propose(system, evidence, generator, rerank)
        if rerank == "none":
            bonus = 0 if generator == "recurrent" else system.settings.maxent.coverage
            own = {"maxent": 1, "recurrent": 1, "detected": bonus}
            scores = features @ [own.get(name, 0) for name in UNTUNED]
        else:
            scores = features @ self.weights[f"{generator}+{rerank}"]
        by_image = np.split(np.lexsort((-scores, images)), np.flatnonzero(np.diff(images)) + 1)
        return [(ids[rows], scores[rows]) for rows in by_image]

    def tune(
        self, system: System, evidence: Evidence, references: Sequence[Sequence[Words]], seed: int
    ) -> None:
        """Fits the weights for CIDEr-D against dev `references`, one list for each image."""
        for generator in get_args(Generators):
            ids, images, features = _propose_in_parts(system, evidence, generator)
            sentences = [system.vocabulary.decode(row) for row in ids]
            quality = Comparison(sentences, references, images).cider()
            without_consensus = features * [name != "consensus" for name in UNTUNED]
            for rerank, known in (("similarity", without_consensus), ("consensus", features)):
                choice = f"{generator}+{rerank}"
                self.weights[choice] = mert.tune(known, images, quality, self.weights[choice], seed)

    def restore(self, state: State) -> None:
        """Takes back its weights from a `state` in an untrusted file."""
        self.weights = {
            name: checked(state, name, np.float32, len(UNTUNED)) for name in self.weights
        }


def _propose_in_parts(system: System, evidence: Evidence, generator: Generators) -> Candidates:
    def propose_from(start: int) -> Candidates:
        part = evidence.select(slice(start, start + IMAGES_AT_ONCE))
        found = propose(system, part, generator, "consensus")
        return found._replace(images=found.images + start)

    parts = system.backend.map(propose_from, range(0, len(evidence.hazards), IMAGES_AT_ONCE))
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))
