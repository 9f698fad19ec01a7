"""The `caption` modality."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred.backend import Device
from structpred.storage import State
from structpred.training import training_and_dev

from .caption import Caption
from .data import datasets
from .data.datasets import Picture
from .data.entries import IMAGE_SUFFIXES
from .formats import FORMATS
from .regions import EncodedImage, Features, RegionEncoder
from .reranking.reranker import IMAGES_AT_ONCE, Reranker
from .scoring.metric import CaptionMetric, caption_figures
from .settings import CaptionSettings
from .stages.detector import detected
from .system import System
from .training.corpus import Corpus
from .training.pipeline import Training
from .words import tokenize


class Captioner(sp.Modality[CaptionSettings]):
    """Takes paths, PIL images or arrays, and predicts a `Caption` for each.

    An example's reference is its list of captions. No tree is built, unless `regions` is "tree".
    """

    Settings = CaptionSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "pretrained": {"featurizer": "image-patches"}
    }
    formats = FORMATS
    batch_size = 48
    item_bytes = 60 << 20

    def __init__(
        self, settings: CaptionSettings, *, device: Device = "auto", seed: int = 0
    ) -> None:
        super().__init__(settings, device=device, seed=seed)
        self.encoder, self.reranker = RegionEncoder(settings, device), Reranker()
        self._system: System | None = None

    @property
    def system(self) -> System:
        """The trained stages."""
        if self._system is None:
            raise sp.StructpredError("this caption model has not been trained")
        return self._system

    def read_examples(self, paths: Sequence[Path]) -> list[sp.Example]:
        return datasets.read_examples(list(map(Path, paths)), self.settings.images)

    def read_items(self, sources: sp.Sources) -> Iterable[sp.Item]:
        if sources.texts or not sources.paths:
            raise sp.StructpredError("name the images to caption: files, folders or a COCO file")
        return datasets.read_items(sources.paths, self.settings.images)

    def metric(self) -> sp.Metric:
        return CaptionMetric(self.system)

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        job = job or sp.Job()
        examples, dev = training_and_dev(examples, dev, self.settings.holdout, self.seed)
        everything = [*examples, *dev]
        captions = [datasets.references_of(e.reference, e.name or "example") for e in everything]
        job.say(f"encoding {len(examples):,} images, and {len(dev):,} for dev")
        features = Features.join(list(self._features([e.item for e in everything], job)))
        train, held = (
            Corpus(features.select(rows), captions[rows])
            for rows in (slice(len(examples)), slice(len(examples), None))
        )
        data, earlier = (train, held if dev else None), (self._system, self.reranker)
        training = Training(self.settings, self.device, self.seed, job, *data, *earlier)
        self._system, self.reranker = training.run()
        return self

    def predict(self, items: Sequence[Any]) -> list[Caption]:
        if isinstance(items, str | Path):
            raise sp.StructpredError("predict takes a list of images")
        system, captions = self.system, list[Caption]()
        for batch in self._portions(items):
            encoded = self.encoder.encode([Picture.of(item).source for item in batch])
            parts = sp.batches(zip(batch, encoded, strict=True), IMAGES_AT_ONCE)
            captions += chain.from_iterable(system.backend.map(self._describe, parts))
        return captions

    def _describe(self, seen: Sequence[tuple[Any, EncodedImage]]) -> list[Caption]:
        system = self.system
        evidence = system.observe(Features.of([image for _, image in seen]))
        board, ranked = (
            detected(evidence.hazards, system.thresholds),
            self.reranker.rank(system, evidence),
        )
        return [
            Caption(
                Picture.of(item),
                image.size,
                *ranked[row],
                board[row],
                evidence.select([row]),
                image.layout,
                system.vocabulary,
                self.encoder.featurizer.read,
            )
            for row, (item, image) in enumerate(seen)
        ]

    def embed_images(self, items: Sequence[Any]) -> NDArray[np.float32]:
        """[items, width] unit vectors. Their product with those of `embed_texts` is relevance."""
        system = self.system
        parts = self._features(items, sp.Job())
        return np.concatenate([system.image_vectors(system.observe(part)) for part in parts])

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width] unit vectors, in the space of `embed_images`."""
        sentences = [datasets.words_of(text, f"{text[:30]}...") for text in texts]
        vectors: NDArray[np.float32] = self.system.text_vectors(sentences)
        return vectors

    def _features(self, items: Sequence[Any], job: sp.Job) -> Iterator[Features]:
        with job.bar("encoding", len(items), "image") as bar:
            for batch in self._portions(items):
                yield Features.of(self.encoder.encode([Picture.of(item).source for item in batch]))
                bar.update(len(batch))

    def _portions(self, items: Sequence[Any]) -> Iterator[list[Any]]:
        size = sp.get_backend(self.device).batch_size(self.batch_size, self.item_bytes)
        return sp.batches(items, size)

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> str:
        """For a text, the nearest images. For an image, the nearest captions, or else images."""
        is_image = query.lower().endswith(IMAGE_SUFFIXES)
        if not is_image and not self.system.speller.knows_any(tokenize(query)):
            raise sp.StructpredError(f"the model can read no word of the query {query[:40]!r}")
        vector = (self.embed_images if is_image else self.embed_texts)([query])[0]
        if is_image and all(map(datasets.is_caption_file, data)):
            entries = chain.from_iterable(map(datasets.captioned_entries, data))
            pairs = [(e.file_name, " ".join(text.split())) for e in entries for text in e.captions]
            lines, vectors = list(map("\t".join, pairs)), self.embed_texts([t for _, t in pairs])
        else:
            items = list(datasets.read_items(data, self.settings.images))
            lines, vectors = [i.name for i in items], self.embed_images([i.value for i in items])
        scores = vectors @ vector
        best = np.argsort(-scores, kind="stable")[:count]
        return "\n".join(f"{scores[row]:.3f}\t{lines[row]}" for row in best)

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        captions, references = datasets.read_results(gold, predicted, self.settings.subset)
        return caption_figures(captions, references)

    def describe(self) -> dict[str, Any]:
        system = self.system
        return {
            "words": len(system.schema.words),
            "training_images": len(system.memory.vectors),
            "weights": sum(len(weights.flat) for weights in system.weights.values()),
        }

    def state(self) -> State:
        return {
            "featurizer": self.encoder.featurizer.state(),
            "system": self.system.state(),
            "reranker": self.reranker.weights,
        }

    def restore(self, state: State) -> None:
        self.encoder.featurizer.restore(state["featurizer"])
        self._system = System.restore(state["system"], self.settings, self.device)
        self.reranker.restore(state["reranker"])
