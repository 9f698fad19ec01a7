"""The table of docs/captions.md: each way of captioning, on quality and on diversity.

The images are encoded once. BASELINE is any program's captions in COCO's results format.

    python benchmarks/caption_quality.py MODEL captions_test.json [BASELINE]
"""

import argparse
from pathlib import Path

import numpy as np

import structpred as sp
from structpred_caption.data.datasets import read_results, references_of
from structpred_caption.reranking.reranker import IMAGES_AT_ONCE
from structpred_caption.scoring.metric import caption_figures
from structpred_caption.system import Evidence

SYSTEMS = [
    ("maxent", "none"),
    ("maxent", "similarity"),
    ("maxent", "consensus"),
    ("recurrent", "none"),
    ("recurrent", "consensus"),
    ("both", "similarity"),
    ("both", "consensus"),
]
COLUMNS = ["cider", "bleu4", "rouge_l", "distinct", "copied"]
COLUMNS += ["bleu4_least_familiar", "bleu4_most_familiar"]


def captions_by(model, evidence):
    starts = range(0, len(evidence.hazards), IMAGES_AT_ONCE)
    parts = (evidence.select(slice(start, start + IMAGES_AT_ONCE)) for start in starts)
    ranked = sp.parallel_map(lambda part: model.reranker.rank(model.system, part), parts)
    return [model.system.vocabulary.decode(ids[0]) for part in ranked for ids, _ in part]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("baseline", type=Path, nargs="?")
    arguments = parser.parse_args()

    model = sp.load(arguments.model, "cpu")
    examples = model.read_examples([arguments.data])
    references = [references_of(example.reference, example.name) for example in examples]
    evidence = Evidence.join([c.evidence for c in model.predict([e.item for e in examples])])
    memory, vocabulary = model.system.memory, model.system.vocabulary
    familiarity = memory.familiarity(evidence.gists)

    def show(name, captions, copied):
        figures = caption_figures(captions, references, familiarity) | {"copied": copied}
        print(f"| {name} |", *(f"{figures[column]:.3f} |" for column in COLUMNS), flush=True)

    print("| system |", *(f"{column} |" for column in COLUMNS))
    for generator, rerank in SYSTEMS:
        variant = sp.load(arguments.model, "cpu", generator=generator, rerank=rerank)
        captions = captions_by(variant, evidence)
        copied = memory.has_seen(vocabulary.encode(captions)).mean()
        show(f"generator={generator} rerank={rerank}", captions, copied)
    if arguments.baseline:
        # The model knows only the training captions that its vocabulary can spell.
        show("baseline", read_results(arguments.data, arguments.baseline, False)[0], np.nan)


if __name__ == "__main__":
    main()
