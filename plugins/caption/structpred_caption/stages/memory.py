"""What a model keeps of its training set: image vectors, and hashes in place of text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structpred.storage import State
from structpred_caption.checks import checked, require
from structpred_caption.ngrams import (
    ORDERS,
    Keys,
    NgramCounts,
    group_means,
    image_frequencies,
    lengths_of,
    locate,
    rows_of,
    sentence_hashes,
)
from structpred_caption.words import MAX_CAPTION_WORDS, Ids

_NEIGHBORS = 128
_KERNEL_SHARPNESS, _RIDGE = 2.0, 1.0
_LENGTH_SIGMA = 6.3
"""CIDEr-D's own 6, widened by the spread of real captions' lengths."""


@dataclass(frozen=True)
class Memory:
    """The training images, and the n-grams of their captions, for consensus re-ranking."""

    vectors: NDArray[np.int8]
    """[images, width]: directions of the training images' summaries."""
    sentences: Keys
    """Ascending hashes of the training captions."""
    keys: Keys
    """Ascending hashes of the n-grams that several images share."""
    idf: NDArray[np.float16]
    profiles: sparse.csr_array
    """[images, n-grams]: the mean of the image's captions, as unit tf-idf vectors."""
    mean_length: float

    @classmethod
    def of(
        cls,
        summaries: NDArray[Any],
        ids: Ids,
        owners: NDArray[Any],
        least: int,
        earlier: "Memory | None" = None,
    ) -> "Memory":
        """The memory of some images and their captions.

        Args:
            summaries: [images, width].
            ids: [captions, places].
            owners: [captions]: each one's image.
            least: How many images must share an n-gram for it to be kept.
            earlier: A memory to add these images to. Its n-grams keep their weights.
        """
        ngrams = NgramCounts.of(ids)
        frequencies = image_frequencies(ngrams.counts, owners)
        idf = np.log((len(summaries) + (len(earlier.vectors) if earlier else 0)) / frequencies)
        is_kept = frequencies >= min(least, frequencies.max())
        if earlier:
            columns, known = locate(earlier.keys, ngrams.keys)
            idf, is_kept = np.where(known, earlier.idf[columns], idf), is_kept | known
        shared = np.flatnonzero(is_kept)
        profiles = (group_means(owners, len(summaries)) @ ngrams.unit_weighted(idf))[:, shared]
        profiles.data = profiles.data.astype(np.float16).astype(np.float32)
        peaks = np.abs(summaries).max(axis=1, keepdims=True).clip(min=1e-6)
        memory = cls(
            np.rint(summaries * (127 / peaks)).astype(np.int8),
            np.unique(sentence_hashes(ids)),
            ngrams.keys[shared],
            idf[shared].astype(np.float16),
            profiles,
            float(lengths_of(ids).mean()),
        )
        return earlier._joined(memory) if earlier else memory

    def _joined(self, other: "Memory") -> "Memory":
        keys, firsts = np.unique(np.append(self.keys, other.keys), return_index=True)
        sizes, profiles = [len(self.vectors), len(other.vectors)], []
        for part, size in zip((self, other), sizes, strict=True):
            columns = keys.searchsorted(part.keys)[part.profiles.indices]
            entries = part.profiles.data, columns, part.profiles.indptr
            profiles.append(sparse.csr_array(entries, (size, len(keys))))
        return Memory(
            np.vstack([self.vectors, other.vectors]),
            np.union1d(self.sentences, other.sentences),
            keys,
            np.append(self.idf, other.idf)[firsts],
            sparse.vstack(profiles, format="csr"),
            float(np.average([self.mean_length, other.mean_length], weights=sizes)),
        )

    def familiarity(self, summaries: NDArray[Any]) -> NDArray[Any]:
        """Each image's mean cosine with its 50 nearest training images."""
        nearest: NDArray[Any] = np.sort(_unit(summaries) @ self._units.T)[:, -50:].mean(axis=1)
        return nearest

    def has_seen(self, ids: Ids) -> NDArray[np.bool_]:
        """[sentences]: whether each row of `ids` is a training caption, word for word."""
        seen: NDArray[np.bool_] = locate(self.sentences, sentence_hashes(ids))[1]
        return seen

    def consensus(self, summaries: NDArray[Any], ids: Ids, images: NDArray[Any]) -> NDArray[Any]:
        """Estimates the CIDEr-D that each sentence would get on its image.

        That score is close to linear in the references' tf-idf vectors, so kernel ridge
        regression from the nearest training images predicts those.
        """
        expected = (self._neighbor_weights(summaries) @ self.profiles).toarray()
        ngrams = NgramCounts.of(ids)
        columns, known = locate(self.keys, ngrams.keys)
        unit = ngrams.unit_weighted(np.where(known, self.idf[columns], np.log(len(self.vectors))))
        rows, grams = rows_of(unit), unit.indices
        # Saying an n-gram twice earns nothing more.
        gains = (
            unit.data / ngrams.counts.data * known[grams] * expected[images[rows], columns[grams]]
        )
        gaps = lengths_of(ids) - self.mean_length
        cosines = np.bincount(rows, gains, minlength=len(ids)) / ORDERS
        scores: NDArray[Any] = 10 * cosines * np.exp(-(gaps**2) / (2 * _LENGTH_SIGMA**2))
        return scores

    def _neighbor_weights(self, summaries: NDArray[Any]) -> sparse.csr_array:
        cosines = _unit(summaries) @ self._units.T
        count = min(_NEIGHBORS, len(self.vectors))
        nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
        neighbors = self._units[nearest]
        kernels = np.exp(_KERNEL_SHARPNESS * (neighbors @ neighbors.transpose(0, 2, 1) - 1))
        targets = np.exp(_KERNEL_SHARPNESS * (np.take_along_axis(cosines, nearest, axis=1) - 1))
        weights = np.linalg.solve(kernels + _RIDGE * np.eye(count), targets[..., None])
        starts = np.arange(len(cosines) + 1) * count
        return sparse.csr_array((weights.ravel(), nearest.ravel(), starts), cosines.shape)

    @cached_property
    def _units(self) -> NDArray[Any]:
        return _unit(self.vectors.astype(np.float32))

    def state(self) -> State:
        """As JSON with arrays in it."""
        return {
            "vectors": self.vectors,
            "sentences": self.sentences,
            "keys": self.keys,
            "idf": self.idf,
            "values": self.profiles.data.astype(np.float16),
            "columns": self.profiles.indices.astype(np.min_scalar_type(len(self.keys))),
            "offsets": self.profiles.indptr,
            "mean_length": self.mean_length,
        }

    @classmethod
    def restore(cls, state: State, width: int) -> "Memory":
        """From the `state` in an untrusted file, for image vectors of this `width`."""
        vectors = checked(state, "vectors", np.int8, None, width)
        keys = checked(state, "keys", np.uint64, None)
        values = checked(state, "values", np.float32, None, may_be_empty=True)
        columns = checked(state, "columns", np.int64, len(values), may_be_empty=True)
        offsets = checked(state, "offsets", np.int64, len(vectors) + 1)
        profiles = sparse.csr_array((values, columns, offsets), (len(vectors), len(keys)))
        require((np.diff(offsets) >= 0).all(), "offsets")
        profiles.check_format(full_check=True)
        sentences = checked(state, "sentences", np.uint64, None)
        idf = checked(state, "idf", np.float16, len(keys))
        require(1 <= state["mean_length"] <= MAX_CAPTION_WORDS, "lengths")
        return cls(vectors, sentences, keys, idf, profiles, float(state["mean_length"]))


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    units: NDArray[Any] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    return units
