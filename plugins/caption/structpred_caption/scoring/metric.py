"""What `evaluate` and `score` report."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

import structpred as sp
from structpred_caption.caption import Caption
from structpred_caption.data.datasets import references_of
from structpred_caption.ngrams import lengths_of, owners_of
from structpred_caption.system import GENERATORS, Evidence, System
from structpred_caption.words import Words

from .scores import Comparison

_RECALL_AT = (1, 5, 10)
_PAIRS_AT_ONCE = 1 << 24


def caption_figures(
    captions: Sequence[Words], references: Sequence[Sequence[Words]], familiarity: Any = None
) -> dict[str, float]:
    """The figures of any program's captions. `familiarity` is each image's to a training set."""
    comparison = Comparison(captions, references)
    if not comparison.has_cider():
        sp.warn(
            "CIDEr-D is undefined for one image, or for images that all have the same references: "
            "it weighs each phrase by how few of the images have it"
        )
    figures = {
        "cider": float(comparison.cider().mean()) if comparison.has_cider() else np.nan,
        **{f"bleu{n}": score for n, score in enumerate(comparison.bleu().tolist(), start=1)},
        "rouge_l": float(comparison.rouge().mean()),
        "distinct": len(set(captions)) / len(captions),
    }
    if familiarity is not None:
        order, fifth = np.argsort(familiarity), max(1, len(captions) // 5)
        figures["bleu4_least_familiar"] = float(comparison.bleu(order[:fifth])[3])
        figures["bleu4_most_familiar"] = float(comparison.bleu(order[-fifth:])[3])
    return figures


class CaptionMetric(sp.Metric):
    """Most figures depend on the whole data set, so most counts are lists."""

    def __init__(self, system: System) -> None:
        self._system = system

    def count(self, predictions: Sequence[Caption], references: Sequence[Any]) -> dict[str, Any]:
        system = self._system
        truth = [
            references_of(r, p.picture.name) for p, r in zip(predictions, references, strict=True)
        ]
        evidence = Evidence.join([caption.evidence for caption in predictions])
        sentences = list(chain.from_iterable(truth))
        ids = system.vocabulary.encode(sentences)
        return {
            **{
                name: float(system.likelihoods(name, evidence, ids, owners_of(truth)).sum())
                for name in GENERATORS
            },
            "tokens": int(lengths_of(ids).sum()) + len(ids),
            "captions": [caption.tokens for caption in predictions],
            "references": truth,
            "familiarity": system.memory.familiarity(evidence.gists).tolist(),
            "hazards": [evidence.hazards],
            "image_vectors": [system.image_vectors(evidence)],
            "text_vectors": [system.text_vectors(sentences)],
        }

    def figures(self, counts: dict[str, Any]) -> dict[str, float]:
        from sklearn.metrics import average_precision_score

        captions, references = counts["captions"], counts["references"]
        vocabulary = self._system.vocabulary
        hazards, images, texts = (
            np.concatenate(counts[name]) for name in ("hazards", "image_vectors", "text_vectors")
        )
        present, owners = vocabulary.presence(references), owners_of(references)
        precisions = [
            average_precision_score(present[:, word], hazards[:, word])
            for word in np.flatnonzero(present.any(axis=0))
        ]
        own = np.arange(len(images))
        ranks = {
            "image_to_text": best_ranks(images, own, texts, owners),
            "text_to_image": best_ranks(texts, owners, images, own),
        }
        return {
            **caption_figures(captions, references, counts["familiarity"]),
            "copied": float(self._system.memory.has_seen(vocabulary.encode(captions)).mean()),
            "word_ap": float(np.mean(precisions or 0)),
            "perplexity": float(np.exp(-counts["maxent"] / counts["tokens"])),
            "recurrent_perplexity": float(np.exp(-counts["recurrent"] / counts["tokens"])),
            **{
                f"{direction}_r{k}": float((places < k).mean())
                for direction, places in ranks.items()
                for k in _RECALL_AT
            },
        }


def best_ranks(
    queries: NDArray[Any], wanted: NDArray[Any], items: NDArray[Any], owners: NDArray[Any]
) -> NDArray[Any]:
    """For each query, how many wrong items score at least as high as its best right one."""
    ranks, step = [], max(1, _PAIRS_AT_ONCE // len(items))
    for start in range(0, len(queries), step):
        scores = queries[start : start + step] @ items.T
        right = wanted[start : start + step, None] == owners
        best = scores.max(axis=1, where=right, initial=-np.inf, keepdims=True)
        # Equal captions must tie, however they were batched and rounded.
        ranks.append(((scores >= best - 1e-5) & ~right).sum(axis=1))
    return np.concatenate(ranks)
