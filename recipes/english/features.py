"""The encoder's features, kept on disk so that it reads no sentence twice."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred_language.modality import Language
from structpred_language.pretrained import PretrainedWords
from structpred_language.sentences import Sentence, from_tokens

from .int8 import quantize

# Layers 4 to 8 of RoBERTa's 12 parse as well as layers 4 to 12.
ENCODER: dict[str, Any] = {
    "encoder": "FacebookAI/roberta-base",
    "first_layer": 4 / 12,
    "last_layer": 8 / 12,
    "attach_punctuation": True,
}


class FeatureStore:
    """Pairs of files: `N.txt` has a sentence of tokens a line, and `N.npy` a row for each token."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self._rows: dict[str, NDArray[np.float16]] = {}
        for path in work.glob("*/*.txt"):
            self._open(path)

    def features(self, sentences: Iterable[Sequence[str]]) -> NDArray[np.float16]:
        """A row for each word. Sentences that are new go through the encoder."""
        sentences = list(sentences)
        if new := {key: words for words in sentences if (key := _key(words)) not in self._rows}:
            folder = self.work / "treebank"
            self.encode(list(new.values()), folder / f"{len(list(folder.glob('*.txt'))):02}.txt")
        return np.concatenate([self._rows[_key(words)] for words in sentences])

    def encode(self, sentences: Sequence[Sequence[str]], path: Path) -> None:
        """Runs the encoder, and writes a pair of files."""
        rows = self._featurizer.features([from_tokens(words) for words in sentences], "cpu")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path.with_suffix(".npy"), rows.astype(np.float16))
        path.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
        self._open(path)

    def serve(self, model: Language) -> Language:
        """Has a model with the settings `ENCODER` take its features from here."""
        store = self

        class StoredWords(PretrainedWords):
            def features(self, sentences: Sequence[Sentence], device: Any = "auto") -> Any:
                return store.features(s.words for s in sentences).astype(np.float32)

        stored = StoredWords(**dict(model.featurizer))
        if model.model.is_fitted:
            stored.restore(model.featurizer.state())
        model.featurizer = stored
        return model

    def _open(self, path: Path) -> None:
        rows, start = np.asarray(np.load(path.with_suffix(".npy"), mmap_mode="r")), 0
        for words in read_sentences(path):
            self._rows[_key(words)] = rows[start : start + len(words)]
            start += len(words)

    @cached_property
    def _featurizer(self) -> PretrainedWords:
        featurizer = PretrainedWords(**ENCODER)
        examples = Language.create().read_examples([self.data / "gum" / "train-open.mrg"])
        sample = [example.item for example in examples[::80]]
        quantize(featurizer.load_encoder("cpu").network, lambda: featurizer.features(sample, "cpu"))
        return featurizer


def read_sentences(path: Path) -> list[list[str]]:
    """The tokens of each line."""
    return [line.split(" ") for line in path.read_text(encoding="utf-8").split("\n")[:-1]]


def _key(words: Sequence[str]) -> str:
    """The same for a sentence and for the words of its tree."""
    return " ".join(words).replace("-LRB-", "(").replace("-RRB-", ")")
