"""Stage 3's deep multimodal similarity model: images and sentences as vectors of one space."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from structpred.backend import Array, namespace
from structpred.layers import (
    Backward,
    Dense,
    Dropout,
    Layer,
    Lookup,
    Pass,
    cross_entropy,
)
from structpred_caption.words import END, Ids


class Spelled(NamedTuple):
    """Sentences over a list of words of their own, each word a bag of letter trigrams."""

    ids: Array
    """[sentences, places]: rows of that list, where row 0 is the padding."""
    words: Array
    trigrams: Array
    """With `words`, the pairs of a word and a trigram in it."""
    word_count: int


def letter_trigrams(word: str) -> list[str]:
    """Each three letters in a row of `word`, between end marks: "#ca", "cat", "at#"."""
    marked = f"#{word}#"
    return [marked[start : start + 3] for start in range(len(word))]


def commonest_trigrams(words: Iterable[str], limit: int) -> list[str]:
    """The letter trigrams of `words`, the commonest first, up to a `limit`."""
    counts = Counter(trigram for word in words for trigram in letter_trigrams(word))
    return [trigram for trigram, _ in counts.most_common(limit)]


class Speller:
    """Spells words as rows of a list of letter `trigrams`."""

    def __init__(self, trigrams: Sequence[str]) -> None:
        self.trigrams = list(trigrams)
        self._rows = {trigram: row for row, trigram in enumerate(trigrams)}

    def knows_any(self, words: Iterable[str]) -> bool:
        """Whether any of `words` has a known trigram."""
        return any(trigram in self._rows for word in words for trigram in letter_trigrams(word))

    def spell(self, ids: Ids, words: Sequence[str]) -> Spelled:
        """`ids` index `words`. Any word will do: unknown trigrams are left out."""
        distinct = np.unique(ids[ids != END])
        pairs = [
            (row, self._rows[trigram])
            for row, word in enumerate(distinct.tolist(), start=1)
            for trigram in letter_trigrams(words[word])
            if trigram in self._rows
        ]
        rows = np.where(ids == END, 0, distinct.searchsorted(ids) + 1)
        owners, trigrams = np.array(pairs, np.int32).reshape(-1, 2).T
        return Spelled(rows, owners, trigrams, len(distinct) + 1)


class TrigramConvolution(Layer):
    """A convolution over windows of three spelled words, then each unit's maximum."""

    def __init__(self, name: str, trigrams: int, width: int, units: int) -> None:
        self.letters = Lookup(f"{name}.letters", trigrams, width, scale=0.2)
        # Each word is projected once for its three places in a window, not once for each use.
        self.window = Dense(f"{name}.window", width, 3 * units, scale=0.5)

    def forward(self, run: Pass, text: Spelled) -> tuple[Array, Backward]:
        xp, backend, ids = run.xp, run.backend, text.ids
        letters, back_letters = self.letters(run, text.trigrams)
        words = backend.zeros(text.word_count, self.letters.width)
        projected, back_window = self.window(run, backend.add_rows(words, text.words, letters))
        projected = projected.reshape(3 * text.word_count, -1)
        # Place -1 is the last column, which is always padding. An empty sentence has one window.
        places = xp.arange(max(ids.shape[1] - 1, 1))[:, None]
        lengths = (ids != 0).sum(axis=1)
        # Short sentences repeat their last window, which leaves the maximum as it is.
        places = xp.minimum(places, xp.maximum(lengths - 1, 0))
        sentences = xp.arange(len(ids))
        parts = [3 * ids[sentences, (places + k - 1) % ids.shape[1]] + k for k in range(3)]
        windows = projected[parts[0]]
        windows += projected[parts[1]]
        windows += projected[parts[2]]
        pooled = xp.tanh(windows.max(axis=0))

        def backward(dy: Array) -> None:
            winners, units = windows.argmax(axis=0), projected.shape[1]
            d_projected = backend.zeros(projected.size, 1)
            d_pooled = (dy * (1 - pooled * pooled)).reshape(-1, 1)
            for part in parts:
                cells = part[winners, sentences[:, None]] * units + xp.arange(units)
                backend.add_rows(d_projected, cells.ravel(), d_pooled)
            back_letters(back_window(d_projected.reshape(text.word_count, -1))[text.words])

        return pooled, backward


class Tower(Layer):
    """Dropout, a dense layer, and scaling to unit length."""

    def __init__(self, name: str, inputs: int, outputs: int, dropout: float) -> None:
        self.dropout, self.dense = Dropout(dropout), Dense(name, inputs, outputs)

    def forward(self, run: Pass, x: Array) -> tuple[Array, Backward]:
        x, back_dropout = self.dropout(run, x)
        y, back_dense = self.dense(run, x)
        norms = run.xp.sqrt((y * y).sum(axis=1, keepdims=True) + np.float32(1e-12))
        unit = y / norms

        def backward(dy: Array) -> Array:
            along = (dy * unit).sum(axis=1, keepdims=True)
            return back_dropout(back_dense((dy - along * unit) / norms))

        return unit, backward


class Similarity(Layer):
    """Relevance is the cosine of an image's vector and a sentence's."""

    def __init__(
        self, summary_width: int, trigrams: int, width: int, smoothing: float, dropout: float
    ) -> None:
        self.smoothing = np.float32(smoothing)
        self.convolution = TrigramConvolution("similarity", trigrams, max(width // 2, 1), 3 * width)
        self.text = Tower("similarity.text", 3 * width, width, dropout / 2)
        self.image = Tower("similarity.image", summary_width, width, dropout)

    def forward(self, run: Pass, text: Spelled) -> tuple[Array, Backward]:
        """The sentences' vectors. `image` gives the images'."""
        pooled, back_convolution = self.convolution(run, text)
        vectors, back_text = self.text(run, pooled)
        return vectors, lambda dy: back_convolution(back_text(dy))

    def loss(self, run: Pass, summaries: Array, text: Spelled, owners: Array) -> float:
        """Each caption against the batch's other captions, and its image against theirs."""
        images, back_images = self.image(run, summaries)
        sentences, back_sentences = self(run, text)
        logits = self.smoothing * (images @ sentences.T)
        right = namespace(owners).arange(len(owners))
        # Another caption of the same image is no negative.
        logits[(owners[:, None] == owners) & (right[:, None] != right)] = -1e4
        caption_loss, d_captions = cross_entropy(logits, right)
        image_loss, d_images = cross_entropy(logits.T, right)
        if run.gradients is not None:
            d_logits = self.smoothing * (d_captions + d_images.T)
            back_images(d_logits @ sentences)
            back_sentences(d_logits.T @ images)
        return caption_loss + image_loss
