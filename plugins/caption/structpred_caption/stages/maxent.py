"""Stage 2: a maximum-entropy language model that writes from a blackboard of detected words."""

from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, namespace
from structpred.layers import Backward, Layer, Parameter, Pass, cross_entropy
from structpred.storage import State
from structpred_caption.checks import checked, require
from structpred_caption.ngrams import ORDERS, extend_hash, lengths_of, locate, ragged_ranges
from structpred_caption.words import END, UNKNOWN, Ids

_HISTORY = ORDERS - 1
_MOST_REMAINING = 15
"""The end of a sentence has a weight for each count of words left, up to this."""
_FEATURES = 4


class Blackboard(NamedTuple):
    """What the detector tells the generator of each image, as arrays of [images, words]."""

    detected: Array
    surprise: Array
    """The log of the word's probability over its prior."""


class NgramTable(NamedTuple):
    """The n-grams that have weights, grouped by the words before their last."""

    contexts: Array
    """Ascending hashes."""
    offsets: Array
    words: Array

    @classmethod
    def of(cls, ids: Ids, min_count: int, earlier: "NgramTable | None" = None) -> "NgramTable":
        """All word pairs, the longer n-grams seen `min_count` times, and an earlier table's."""
        _, histories, targets = unroll(ids, _HISTORY)
        contexts, words = _context_hashes(histories).ravel(), targets.repeat(_HISTORY)
        _, firsts, counts = np.unique(
            extend_hash(contexts, words), return_index=True, return_counts=True
        )
        kept = firsts[(counts >= min_count) | (firsts % _HISTORY == 0)]
        # Every word is paired with the end too, so that "a" can learn never to be last.
        last_words = np.unique(contexts[::_HISTORY])
        contexts = np.append(contexts[kept], last_words)
        words = np.append(words[kept], np.full(len(last_words), END))
        pairs = np.stack([contexts, words.astype(np.uint64)], axis=1)
        pairs = np.unique(pairs if earlier is None else np.vstack([pairs, earlier.pairs()]), axis=0)
        distinct, starts = np.unique(pairs[:, 0], return_index=True)
        offsets = np.append(starts, len(pairs))
        return cls(distinct, offsets.astype(np.int32), pairs[:, 1].astype(np.int32))

    @classmethod
    def restore(cls, state: State, vocabulary_size: int) -> "NgramTable":
        """From the `state` in an untrusted file, whose words lie below `vocabulary_size`."""
        contexts = checked(state, "contexts", np.uint64, None)
        offsets = checked(state, "offsets", np.int32, len(contexts) + 1)
        words = checked(state, "words", np.int32, int(offsets[-1]))
        require(offsets.min() == 0 and (np.diff(offsets) > 0).all(), "offsets")
        require(words.min() >= 0 and words.max() < vocabulary_size, "words")
        return cls(contexts, offsets, words)

    def pairs(self) -> Array:
        """Each n-gram's context and last word."""
        return np.stack(
            [self.contexts.repeat(np.diff(self.offsets)), self.words.astype(np.uint64)], 1
        )

    def places_of(self, part: "NgramTable") -> Array:
        """Where the n-grams of a part of this table are. Both are in the same order."""
        return np.flatnonzero(np.isin(extend_hash(*self.pairs().T), extend_hash(*part.pairs().T)))

    def matches(self, histories: Array) -> tuple[Array, Array]:
        """Pairs of a history's row and an n-gram that continues it."""
        places, found = locate(self.contexts, _context_hashes(histories))
        starts = self.offsets[places[found]]
        sizes = self.offsets[places[found] + 1] - starts
        contexts, ngrams = ragged_ranges(starts, sizes)
        return found.nonzero()[0].take(contexts), ngrams


def unroll(ids: Array, width: int) -> tuple[Array, Array, Array]:
    """For each word and sentence end: its sentence, so many words before it, and itself."""
    xp = namespace(ids)
    sentences, places = (xp.arange(ids.shape[1]) <= lengths_of(ids)[:, None]).nonzero()
    # Place -1 is the last column, which is always END.
    before = (places[:, None] + xp.arange(-width, 0)).clip(min=-1)
    return sentences, ids[sentences[:, None], before], ids[sentences, places]


def _context_hashes(histories: Array) -> Array:
    xp = namespace(histories)
    hashes = [xp.zeros(len(histories), np.uint64)]
    for back in range(1, _HISTORY + 1):
        hashes.append(extend_hash(hashes[-1], histories[:, -back]))
    return xp.stack(hashes[1:], axis=1)


class MaxentGenerator(Layer):
    """A word's logit is a sum of weights.

    They are for the word alone, its being on the blackboard, the detector's surprise at it and
    its having been used; for each n-gram that it ends, alone and with the blackboard; and for
    ending with so many words left.
    """

    def __init__(self, prior: Array, table: NgramTable) -> None:
        self.words, self.table = len(prior), table
        self._log_prior = np.log(prior)
        self._log_prior[[UNKNOWN, END]] = 0

    def parameters(self) -> dict[str, Parameter]:
        return {
            "maxent.shared": Parameter((_FEATURES, 1)),
            "maxent.words": Parameter((_FEATURES, self.words)),
            "maxent.ngrams": Parameter((len(self.table.words), 2)),
            "maxent.end": Parameter((_MOST_REMAINING + 1, 1)),
        }

    def start(self, run: Pass, board: Blackboard) -> tuple[Any, Array]:
        alone, on_board, surprise, repeated = self._word_weights(run)
        unused_logits = alone + on_board * board.detected + surprise * board.surprise
        fixed = board, run.backend.put(self.table), unused_logits, alone + repeated
        return fixed, run.backend.zeros(len(board.detected), 0)

    def advance(self, run: Pass, fixed: Any, images: Array, states: Array, words: Array) -> Array:
        """It has no state but the words so far."""
        return states

    def logits(self, run: Pass, fixed: Any, images: Array, states: Array, prefixes: Array) -> Array:
        """[rows, words], for the word after each of the `prefixes`."""
        if prefixes.shape[1] < _HISTORY:
            padding = run.xp.full((len(images), _HISTORY), END, np.int32)
            prefixes = run.xp.concatenate([padding, prefixes], axis=1)
        return self._logits(run, fixed, images, prefixes)[0]

    def forward(
        self, run: Pass, board: Blackboard, ids: Array, images: Array
    ) -> tuple[tuple[Array, Array], Backward]:
        """The logits and the right word at every place. `images` has each sentence's."""
        sentences, histories, targets = unroll(ids, max(ids.shape[1] - 1, _HISTORY))
        fixed = self.start(run, board)[0]
        logits, backward = self._logits(run, fixed, images[sentences], histories)
        return (logits, targets), backward

    def loss(self, run: Pass, board: Blackboard, ids: Array, images: Array) -> float:
        """The summed cross-entropy of `ids`, whose `images` are rows of `board`."""
        (logits, targets), backward = self(run, board, ids, images)
        loss, d_logits = cross_entropy(logits, targets)
        if run.gradients is not None:
            backward(d_logits)
        return loss

    def _word_weights(self, run: Pass) -> Array:
        weights = run.weights["maxent.words"] + run.weights["maxent.shared"]
        # From zero weights, the n-grams would have to learn how common each word is.
        weights[0] += run.backend.put(self._log_prior)
        return weights

    def _logits(
        self, run: Pass, fixed: Any, images: Array, histories: Array
    ) -> tuple[Array, Backward]:
        board, table, unused_logits, used_logits = fixed
        xp, add_rows = run.xp, run.backend.add_rows
        said = histories != END
        used = said.nonzero()[0], histories[said]
        logits, remaining = unused_logits[images], board.detected[images]
        logits[used], remaining[used] = used_logits[used[1]], False
        left = xp.minimum(remaining.sum(axis=1, dtype=np.int32), _MOST_REMAINING)
        logits[:, END] += run.weights["maxent.end"][left, 0]

        rows, ngrams = table.matches(histories)
        cells = rows * self.words + table.words.take(ngrams)
        on_board = remaining.ravel().take(cells)
        cells = xp.concatenate([cells, cells[on_board]])
        slots = xp.concatenate([2 * ngrams, 2 * ngrams[on_board] + 1])
        add_rows(logits.reshape(-1, 1), cells, run.weights["maxent.ngrams"].reshape(-1, 1), slots)

        def backward(d_logits: Array) -> None:
            d_ngrams = run.gradient("maxent.ngrams").reshape(-1, 1)
            add_rows(d_ngrams, slots, d_logits.reshape(-1, 1), cells)
            add_rows(run.gradient("maxent.end"), left, d_logits[:, END : END + 1])
            d_unused = d_logits.copy()
            d_unused[used] = 0
            by_image = add_rows(xp.zeros_like(unused_logits), images, d_unused)
            d_alone = d_logits.sum(axis=0)
            d_words = xp.stack(
                [
                    d_alone,
                    (by_image * board.detected).sum(axis=0),
                    (by_image * board.surprise).sum(axis=0),
                    d_alone - by_image.sum(axis=0),
                ]
            )
            run.add_gradient("maxent.words", d_words)
            run.add_gradient("maxent.shared", d_words.sum(axis=1, keepdims=True))

        return logits, backward
