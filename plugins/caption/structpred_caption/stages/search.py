"""Beam search and sentence likelihoods, for any generator of words."""

from itertools import pairwise, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from structpred.backend import Array, to_numpy
from structpred.layers import Pass
from structpred_caption.ngrams import lengths_of
from structpred_caption.words import END, UNKNOWN, Ids

_PREFIXES_AT_ONCE = 128
_IMPOSSIBLE = np.float32(-1e9)
_LEAST_END_PROBABILITY = 0.05
"""A sentence stops only where the generator finds that plausible, so never after "on a"."""


class Generator(Protocol):
    """A model of the next word, given an image and the words so far."""

    def start(self, run: Pass, evidence: Any) -> tuple[Any, Array]:
        """What stays fixed for each image, and the state before its first word."""

    def advance(self, run: Pass, fixed: Any, images: Array, states: Array, words: Array) -> Array:
        """The [rows, units] states after reading [rows] `words`. END begins a sentence."""

    def logits(self, run: Pass, fixed: Any, images: Array, states: Array, prefixes: Array) -> Array:
        """[rows, words], for the word after [rows, places] `prefixes` with END on their left."""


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
    """Every sentence that the beam finishes, at least one for each image.

    Args:
        run: Has the generator's weights.
        generator: Scores the next word.
        evidence: What the generator is told of the images.
        width: How many prefixes each image keeps at each step.
        max_words: The longest sentence.
    """
    xp = run.xp
    fixed, states = generator.start(run, evidence)
    count = len(states)
    each = xp.arange(count)[:, None]
    images, scores = each.ravel(), xp.zeros(count, np.float32)
    # The first column stands for what comes before a sentence.
    sentences = xp.full((count, max_words + 2), END, np.int32)
    steps = []
    for length in range(max_words + 1):
        states = generator.advance(run, fixed, images, states, sentences[:, length])
        totals = generator.logits(run, fixed, images, states, sentences[:, : length + 1])
        totals += (scores - _log_sums(xp, totals))[:, None]
        steps.append((sentences, images, totals[:, END].copy(), scores))
        if length == max_words:
            break
        totals[:, UNKNOWN] = totals[:, END] = _IMPOSSIBLE
        words, beam = totals.shape[1], len(totals) // count
        kept = min(width, beam * (words - 2))
        best = xp.argpartition(totals.reshape(count, -1), -kept, axis=1)[:, -kept:]
        cells = (best + beam * words * each).ravel()
        scores, parents = totals.ravel()[cells], cells // words
        sentences, images, states = sentences[parents], images[parents], states[parents]
        sentences[:, length + 1] = cells % words
    ids, images, ended, before = (to_numpy(xp.concatenate(p)) for p in zip(*steps, strict=True))
    has_words = ids[:, 1] != END
    may_end = has_words & (ended - before > np.log(_LEAST_END_PROBABILITY))
    never_ended = np.bincount(images[may_end], minlength=count) == 0
    return Hypotheses(ids[:, 1:], images, ended).select(may_end | never_ended[images] & has_words)


def log_likelihoods(run: Pass, generator: Generator, evidence: Any, ids: Ids, images: Any) -> Any:
    """[sentences] log-likelihoods, end included. A shared prefix is computed once.

    Args:
        run: Has the generator's weights.
        generator: Scores the next word.
        evidence: What the generator is told of the images.
        ids: [sentences, places].
        images: [sentences]: each one's image.
    """
    xp, trie = run.xp, _Trie.of(ids, images)
    fixed, states = generator.start(run, evidence)
    prefixes, owners, parents = run.backend.put((trie.prefixes, trie.images, trie.parents))
    by_level = []
    for level in starmap(slice, pairwise(trie.levels)):
        before = states[parents[level]]
        states = generator.advance(run, fixed, owners[level], before, prefixes[level, -1])
        by_level.append(states)
    states = xp.concatenate(by_level)
    # Only the states must be found in turn. The logits take few calls, of a size to stay in cache.
    nodes, words = run.backend.put((trie.nodes, trie.words))
    starts = range(0, len(states), _PREFIXES_AT_ONCE)
    bounds, chosen = trie.nodes.searchsorted([*starts, len(states)]), []
    for start, uses in zip(starts, starmap(slice, pairwise(bounds.tolist())), strict=True):
        part, rows = slice(start, start + _PREFIXES_AT_ONCE), nodes[uses] - start
        logits = generator.logits(run, fixed, owners[part], states[part], prefixes[part])
        chosen.append(logits[rows, words[uses]] - _log_sums(xp, logits)[rows])
    totals = np.bincount(trie.sentences, to_numpy(xp.concatenate(chosen)), len(ids))
    return totals.astype(np.float32)


class _Trie(NamedTuple):
    """The distinct prefixes of each image's sentences, the shortest first."""

    prefixes: Ids  # [nodes, places], with END on the left
    images: Any  # [nodes]
    parents: Any  # [nodes], counted within the level before; at the first level, the image
    levels: list[int]  # where the nodes of each length begin, and where the last end
    # For each word of each sentence, and for its end, in order of the nodes:
    nodes: Any
    words: Any
    sentences: Any

    @classmethod
    def of(cls, ids: Ids, images: Any) -> "_Trie":
        order = np.lexsort((*ids.T[::-1], images))
        lengths, images = lengths_of(ids)[order], images[order]
        depth = int(lengths.max()) + 1
        ids = ids[order, :depth]
        # In sorted order, a prefix is new from where it first differs from the sentence before.
        steps = np.vstack([images, ids.T[:-1]])
        differs = np.logical_or.accumulate(np.diff(steps, prepend=-1) != 0)
        is_used = np.arange(depth)[:, None] <= lengths
        is_new = differs & is_used
        within = is_new.cumsum(axis=1) - 1
        levels = np.append(0, within[:, -1] + 1).cumsum()
        length, row = is_new.nonzero()
        padded = np.hstack([np.full_like(ids, END), ids])
        place, sentence = is_used.nonzero()
        return cls(
            padded[row[:, None], length[:, None] + np.arange(depth)],
            images[row],
            np.where(length == 0, images[row], within[length - 1, row]),
            levels.tolist(),
            levels[place] + within[place, sentence],
            ids[sentence, place],
            order[sentence],
        )


def _log_sums(xp: Any, logits: Array) -> Array:
    """What a softmax takes from each row of logits."""
    peaks = logits.max(axis=1)
    shifted = logits - peaks[:, None]
    return peaks + xp.log(xp.exp(shifted, out=shifted).sum(axis=1))
