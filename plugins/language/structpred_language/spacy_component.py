"""The spaCy component: `nlp.add_pipe("structpred")`.

spaCy imports this module whenever it makes a pipeline, so importing it loads and changes nothing.
"""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Token

import structpred as sp

from . import spacy_attributes

_FILE = "model.safetensors"


@Language.factory(
    "structpred",
    default_config={"model": "english", "device": "auto", "confidence": False, "settings": {}},
    assigns=["token.tag", "span._.parse_string", "span._.labels"],
)
def make_component(
    nlp: Language, name: str, model: str, device: str, confidence: bool, settings: dict[str, Any]
) -> "ConstituencyParser":
    """The factory that spaCy finds by its entry point. See `ConstituencyParser` for its config."""
    return ConstituencyParser(model, device, confidence, settings)


class ConstituencyParser:
    """Parses each sentence of a `Doc`, and offers the trees through `span._` and `token._`.

    It takes the sentences and tags that earlier components have set, and sets those that are
    missing. White-space tokens are left out of the trees.

    Args:
        model: A bundled model's name, or a model file. It is loaded on first use.
        device: "auto", "cpu" or "cuda".
        confidence: Whether to work out `_.confidence` too.
        settings: Changes to the model's settings.
    """

    def __init__(
        self,
        model: str = "english",
        device: Any = "auto",
        confidence: bool = False,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.model, self.device, self.confidence = model, device, confidence
        self.settings = dict(settings or {})
        spacy_attributes.register()

    @cached_property
    def parser(self) -> Any:
        """The `structpred_language.modality.Language` that does the work."""
        return self._load(self.model)

    def __call__(self, doc: Doc) -> Doc:
        self._annotate([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        """Parses the sentences of `batch_size` of the `docs` together."""
        for batch in sp.batches(docs, batch_size):
            self._annotate(batch)
            yield from batch

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Saves the model into the folder `path`, so that the pipeline needs no other file."""
        Path(path).mkdir(parents=True, exist_ok=True)
        self.parser.save(Path(path) / _FILE)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Loads the model that `to_disk` saved into the folder `path`."""
        self.parser = self._load(Path(path) / _FILE)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """The model's file."""
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, _FILE).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Loads the model from the `data` that `to_bytes` gave."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _FILE).write_bytes(data)
            return self.from_disk(folder)

    def _load(self, model: str | Path) -> Any:
        parser = sp.load(model, self.device, self.settings)
        if not isinstance(parser, sp.registry.get("modality", "language")):
            raise sp.StructpredError(f"{model} is not a language model")
        return parser

    def _annotate(self, docs: list[Doc]) -> None:
        for doc in docs:
            if not doc.has_annotation("SENT_START"):
                self._split_sentences(doc)
            spacy_attributes.clear(doc)
        sentences = (tokens for doc in docs for tokens in self._sentences(doc))
        for batch in sp.batches(sentences, self.parser.batch_size):
            parses = self.parser.predict([[token.text for token in tokens] for tokens in batch])
            for tokens, parse in zip(batch, parses, strict=True):
                tree = parse.bracketing()
                for token, tag in zip(tokens, tree.tags, strict=True):
                    if not token.tag:
                        token.tag_ = tag
                confidences = [p.confidence for p in parse.phrases] if self.confidence else None
                spacy_attributes.store(tokens, tree.phrases, confidences)

    def _sentences(self, doc: Doc) -> Iterator[list[Token]]:
        limit = self.parser.max_words
        for sentence in doc.sents:
            tokens = [token for token in sentence if not token.is_space]
            if limit and len(tokens) > limit:
                sp.warn(
                    f"a sentence of {len(tokens):,} words is past the limit of {limit:,}, "
                    f"and has no tree: {sentence[:8].text!r}..."
                )
            elif tokens:
                yield tokens

    def _split_sentences(self, doc: Doc) -> None:
        starts = [sentence.start for sentence in self.parser.sentences(doc.text)][1:]
        # All at once: setting one token's `is_sent_start` reads the whole document.
        flags: Any = np.where(np.isin(doc.to_array("IDX"), starts), 1, -1)
        flags[0] = 1
        doc.from_array(["SENT_START"], flags.astype(np.uint64))
