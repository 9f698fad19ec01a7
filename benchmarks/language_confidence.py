"""How often a parser's phrases and sentences are right, by the confidence that it gives them.

python benchmarks/language_confidence.py english mctb-dev
"""

import argparse

import numpy as np

import structpred as sp
from structpred_language.calibration import check

EDGES = [0.5, 0.65, 0.75, 0.85, 0.95]


def print_table(things: str, outcomes: list[tuple[float, bool]]) -> None:
    confidences, right = np.array(outcomes).T
    bins, bounds = np.digitize(confidences, EDGES), [0, *EDGES, 1]
    print(f"\n| Confidence | {things} | Mean confidence | Right |\n|---|---|---|---|")
    for number in np.unique(bins):
        chosen = bins == number
        print(
            f"| {bounds[number]:g} to {bounds[number + 1]:g} | {chosen.sum():,} "
            f"| {confidences[chosen].mean():.2f} | {right[chosen].mean():.0%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("trees", nargs="+")
    options = parser.parse_args()
    model = sp.load(options.model)
    examples = model.read_examples(options.trees)
    phrases, sentences = [], []
    for example, parse in zip(examples, model.stream(e.item for e in examples), strict=True):
        verdicts, is_exact = check(parse.bracketing(), example.reference)
        rated = zip(parse.phrases, verdicts, strict=True)
        phrases += [(phrase.confidence, right) for phrase, right in rated if right is not None]
        sentences.append((parse.confidence, is_exact))
    print_table("Phrases", phrases)
    print_table("Sentences", sentences)


if __name__ == "__main__":
    main()
