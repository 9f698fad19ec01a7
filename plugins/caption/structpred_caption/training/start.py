"""What training starts from: the vocabulary, the features' scale and the first weights."""

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.layers import Weights
from structpred_caption.settings import CaptionSettings
from structpred_caption.stages.maxent import NgramTable
from structpred_caption.stages.similarity import commonest_trigrams
from structpred_caption.system import Schema, System
from structpred_caption.words import BRACKETS, Vocabulary

from .corpus import Corpus

_MOST_NEW_WORDS = 0.1  # of the captions' words; more make another task, which takes full training
_RAREST = 50


def least_images(count: int) -> int:
    """In how many of `count` images a word must occur to be learned."""
    return min(5, 1 + count // 400)


def is_same_task(earlier: System, train: Corpus) -> bool:
    """Whether `earlier` knows nearly all the words of `train`, so that gentle tuning is enough.

    Any captions have stray new words, so only those count that several images share.
    """
    images, known = _image_frequencies(train), set(earlier.schema.words)
    words = list(chain.from_iterable(train.sentences()))
    new = sum(word not in known and images[word] > 1 for word in words)
    return new <= _MOST_NEW_WORDS * len(words)


def make_schema(
    train: Corpus, settings: CaptionSettings, earlier: Schema | None, images_before: int
) -> Schema:
    """What `train` decides before any weight is learned.

    Args:
        train: The training data.
        settings: They limit the vocabulary and the n-grams.
        earlier: That of a model to fine-tune. What it knows keeps its place.
        images_before: The earlier training images, as far as they are to count toward how common
            a new word is.
    """
    count, frequencies = len(train.captions), _image_frequencies(train)
    if not frequencies:
        raise sp.StructpredError("the training captions hold no words")
    ranked = sorted(frequencies, key=lambda word: (-frequencies[word], word))
    least = min(least_images(count), frequencies[ranked[0]])
    words = [word for word in ranked if frequencies[word] >= least][: settings.max_words]
    sentences = train.sentences()
    trigrams = commonest_trigrams(chain(*sentences), settings.similarity.trigrams)
    if earlier:
        words = list(dict.fromkeys(earlier.words + words))
        trigrams = list(dict.fromkeys(earlier.trigrams + trigrams))
    vocabulary, total = Vocabulary(words), images_before + count + 1
    prior = np.array([(frequencies[word] + 0.5) / total for word in vocabulary.words], np.float32)
    ngrams = NgramTable.of(
        vocabulary.encode(sentences),
        settings.maxent.min_ngram_count,
        earlier.ngrams if earlier else None,
    )
    if earlier:
        prior[: len(earlier.prior)] = earlier.prior
        return earlier._replace(words=words, trigrams=trigrams, ngrams=ngrams, prior=prior)
    sample = train.features.select(slice(None, None, 1 + count // 4000))
    return Schema(words, trigrams, ngrams, prior, *map(_moments, sample))


def first_weights(
    system: System, stage: str, seed: int, earlier: System | None, gentle: bool
) -> Weights:
    """The weights that a `stage` of `system` starts from.

    Args:
        system: Has the stage's layers.
        stage: Its name.
        seed: For the weights that are new.
        earlier: A system to fine-tune.
        gentle: Whether training will be too short to undo random weights. New words then start
            as the rarest known ones are, and new trigrams at zero.
    """
    weights = Weights.initial(system.layers[stage].parameters(), seed)
    if earlier is None:
        return weights
    rarest = np.argsort(earlier.schema.prior[2:], kind="stable")[:_RAREST] + 2
    for name, learned in earlier.weights[stage].state().items():
        places: Any = tuple(map(slice, learned.shape))
        if name == "maxent.ngrams":
            places = system.schema.ngrams.places_of(earlier.schema.ngrams)
        if gentle:
            by_word = name in ("recurrent.words", "recurrent.bias")
            weights[name][...] = learned[rarest].mean(axis=0) if by_word else 0
        weights[name][places] = learned
    return weights


def _image_frequencies(corpus: Corpus) -> Counter[str]:
    frequencies = Counter(word for each in corpus.captions for word in set().union(*each))
    for bracket in BRACKETS.values():
        del frequencies[bracket]
    return frequencies


def _moments(values: NDArray[Any]) -> NDArray[np.float32]:
    rows = values.reshape(-1, values.shape[-1]).astype(np.float32)
    deviations = rows.std(axis=0)
    # A feature that hardly varies in a few images may vary in the next.
    floor = 0.1 * deviations.mean() or 1.0
    return np.stack([rows.mean(axis=0), deviations.clip(min=floor)])
