"""BLEU, ROUGE-L and CIDEr-D, defined as in the COCO caption benchmark."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from structpred_caption.ngrams import (
    ORDERS,
    NgramCounts,
    image_frequencies,
    lengths_of,
    owners_of,
    ragged_ranges,
)
from structpred_caption.words import Vocabulary, Words

_CIDER_LENGTH_SIGMA = 6.0
_ROUGE_BETA = 1.2

Floats = NDArray[np.float64]


class Comparison:
    """Candidate captions against their images' references.

    `images` gives each candidate's image; without it there is one candidate for each image.
    """

    def __init__(
        self,
        candidates: Sequence[Words],
        references: Sequence[Sequence[Words]],
        images: NDArray[np.int64] | None = None,
    ) -> None:
        self._candidates = candidates
        self._references = references
        self._images = np.arange(len(candidates)) if images is None else images
        sentences = [*candidates, *chain.from_iterable(references)]
        ids = Vocabulary.of_all(sentences).encode(sentences)
        self._ngrams = NgramCounts.of(ids)
        self._lengths = lengths_of(ids)
        self._sizes = np.array([len(captions) for captions in references])
        first_rows = len(candidates) + np.cumsum(self._sizes) - self._sizes
        # A pair is a candidate and one of its references; a candidate's pairs are adjacent.
        self._pair_counts = self._sizes[self._images]
        self._first_pairs = np.cumsum(self._pair_counts) - self._pair_counts
        self._left, self._right = ragged_ranges(first_rows[self._images], self._pair_counts)

    def cider(self) -> Floats:
        """Each candidate's CIDEr-D. N-gram weights come from these references."""
        counts, frequencies = self._ngrams.counts, self._frequencies
        weighted = counts.copy()
        weighted.data *= np.log(len(self._sizes) / frequencies.clip(min=1))[counts.indices]
        norms = np.sqrt(self._ngrams.sum_by_order(weighted.power(2))).clip(min=1e-30)
        left, right = weighted[self._left], weighted[self._right]
        overlaps = self._ngrams.sum_by_order(left.minimum(right).multiply(right))
        cosines = overlaps / norms[self._left] / norms[self._right]
        gaps = self._lengths[self._left] - self._lengths[self._right]
        pairs = cosines.mean(axis=1) * np.exp(-(gaps**2) / (2 * _CIDER_LENGTH_SIGMA**2))
        scores: Floats = 10 * np.add.reduceat(pairs, self._first_pairs) / self._pair_counts
        return scores

    def has_cider(self) -> bool:
        """Whether CIDEr-D is defined. It gives no weight to an n-gram that every image has."""
        return bool(((self._frequencies > 0) & (self._frequencies < len(self._sizes))).any())

    @cached_property
    def _frequencies(self) -> NDArray[np.int64]:
        references = self._ngrams.counts[len(self._candidates) :]
        return image_frequencies(references, owners_of(self._references))

    def bleu(self, chosen: NDArray[np.int64] | None = None) -> Floats:
        """Corpus BLEU-1 to BLEU-4, of all candidates or of the chosen ones."""
        rows = slice(None) if chosen is None else chosen
        lengths = self._lengths[: len(self._candidates)][rows]
        proposed = (lengths[:, None] - np.arange(ORDERS)).clip(min=0).sum(axis=0)
        precisions = (self._matches[rows].sum(axis=0) + 1e-15) / (proposed + 1e-9)
        shortfall = self._closest_lengths[rows].sum() / max(lengths.sum(), 1e-9)
        means = np.cumprod(precisions) ** (1 / np.arange(1, ORDERS + 1))
        scores: Floats = means * np.exp(min(0.0, 1 - shortfall))
        return scores

    def rouge(self) -> Floats:
        """Each candidate's ROUGE-L."""
        pairs = zip(self._candidates, self._images.tolist(), strict=True)
        common = np.array(
            [size for words, i in pairs for size in _common_lengths(words, self._references[i])]
        )
        precision, recall = (
            np.maximum.reduceat(common / self._lengths[side].clip(min=1), self._first_pairs)
            for side in (self._left, self._right)
        )
        weight = _ROUGE_BETA**2
        scores: Floats = (
            (1 + weight) * precision * recall / (recall + weight * precision).clip(min=1e-30)
        )
        return scores

    @cached_property
    def _matches(self) -> Floats:
        counts = self._ngrams.counts
        most = counts[self._right[self._first_pairs]]
        for k in range(1, self._pair_counts.max()):
            pairs = self._first_pairs + np.minimum(k, self._pair_counts - 1)
            most = most.maximum(counts[self._right[pairs]])
        return self._ngrams.sum_by_order(counts[: len(self._candidates)].minimum(most))

    @cached_property
    def _closest_lengths(self) -> NDArray[np.int64]:
        """The reference length nearest to each candidate's; the shorter of two as near."""
        lengths = self._lengths[self._right]
        order = np.lexsort((lengths, np.abs(lengths - self._lengths[self._left]), self._left))
        closest: NDArray[np.int64] = lengths[order[self._first_pairs]]
        return closest


def _common_lengths(words: Words, others: Sequence[Words]) -> list[int]:
    """Lengths of the longest common subsequences, by the bit-parallel method."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    everywhere = (1 << len(words)) - 1
    lengths = []
    for other in others:
        unmatched = everywhere
        for word in other:
            if matched := unmatched & places.get(word, 0):
                unmatched = (unmatched + matched) | (unmatched - matched)
        lengths.append(len(words) - (unmatched & everywhere).bit_count())
    return lengths
