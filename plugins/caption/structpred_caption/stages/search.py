"""Beam search and sentence likelihoods, for any generator of words."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from structpred.backend import Array, to_numpy
from structpred.layers import Pass, log_softmax
from structpred_caption.ngrams import lengths_of
from structpred_caption.words import END, UNKNOWN, Ids

_IMPOSSIBLE = np.float32(-1e9)
_LEAST_END_PROBABILITY = 0.05
"""A sentence stops only where the generator finds that plausible, so never after "on a"."""


class Generator(Protocol):
    """A model of the next word, given an image and the words so far."""

    def start(self, run: Pass, evidence: Any) -> tuple[Any, Array]:
        """What stays fixed for each image, and the state before its first word."""

    def step(
        self, run: Pass, fixed: Any, images: Array, states: Array, prefixes: Array
    ) -> tuple[Array, Array]:
        """The next word's logits and the new state, for prefixes of one length."""


class Hypotheses(NamedTuple):
    """Finished sentences on the host."""

    ids: Ids
    images: Any
    log_likelihoods: Any

    def select(self, rows: Any) -> "Hypotheses":
        """The sentences at `rows`, a mask or an array of indices."""
        return Hypotheses(*(part[rows] for part in self))


def beam_search(
    run: Pass, generator: Generator, evidence: Any, width: int, max_words: int
) -> Hypotheses:
    """Every sentence that the beam finishes, at least one for each image."""
    xp = run.xp
    fixed, states = generator.start(run, evidence)
    count = len(states)
    images, scores = xp.arange(count), xp.zeros(count, np.float32)
    prefixes = xp.zeros((count, 0), np.int32)
    finished = []
    for length in range(max_words + 1):
        logits, states = generator.step(run, fixed, images, states, prefixes)
        totals = log_softmax(logits)
        may_end = (totals[:, END] > np.log(_LEAST_END_PROBABILITY)) & (length > 0)
        totals += scores[:, None]
        sentences = xp.full((len(prefixes), max_words + 1), END, np.int32)
        sentences[:, :length] = prefixes
        finished.append((sentences, images, totals[:, END].copy(), may_end))
        if length == max_words:
            break
        totals[:, UNKNOWN] = totals[:, END] = _IMPOSSIBLE
        words, beam = totals.shape[1], len(totals) // count
        kept = min(width, beam * (words - 2))
        totals = totals.reshape(count, -1)
        best = xp.argpartition(totals, -kept, axis=1)[:, -kept:]
        scores = xp.take_along_axis(totals, best, axis=1).ravel()
        parents = (best // words + beam * xp.arange(count)[:, None]).ravel()
        last_words = (best % words).reshape(-1, 1).astype(np.int32)
        prefixes = xp.concatenate([prefixes[parents], last_words], axis=1)
        images, states = images[parents], states[parents]
    *parts, may_end = (to_numpy(xp.concatenate(part)) for part in zip(*finished, strict=True))
    found = Hypotheses(*parts)
    never_ended = np.bincount(found.images[may_end], minlength=count) == 0
    return found.select(may_end | never_ended[found.images] & (found.ids[:, 0] != END))


def log_likelihoods(run: Pass, generator: Generator, evidence: Any, ids: Ids, images: Any) -> Any:
    """Each sentence's log-likelihood, end included. A shared prefix is computed once."""
    put = run.backend.put
    fixed, states = generator.start(run, evidence)
    totals, lengths = np.zeros(len(ids), np.float32), lengths_of(ids)
    nodes = images.astype(np.int64)
    for length in range(lengths.max() + 1):
        alive = np.flatnonzero(lengths >= length)
        branches = nodes[alive] << 32 | (ids[alive, length - 1] if length else 0)
        _, firsts, children = np.unique(branches, return_index=True, return_inverse=True)
        rows = alive[firsts]
        logits, states = generator.step(
            run, fixed, put(images[rows]), states[put(nodes[rows])], put(ids[rows, :length])
        )
        totals[alive] += to_numpy(log_softmax(logits)[put(children), put(ids[alive, length])])
        nodes[alive] = children
    return totals
