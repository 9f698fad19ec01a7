"""One tree from several parsers' trees."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from structpred_language.brackets import Bracketing

T = TypeVar("T")


def vote(parses: Sequence[Bracketing]) -> Bracketing:
    """The spans that most parses have, which cannot cross. The first parse breaks ties."""
    chains: dict[tuple[int, int], list[tuple[str, ...]]] = {}
    for parse in parses:
        labels: dict[tuple[int, int], tuple[str, ...]] = {}
        for start, end, label in parse.phrases:
            labels[start, end] = (*labels.get((start, end), ()), label)
        for span, chain in labels.items():
            chains.setdefault(span, []).append(chain)
    phrases = [
        (start, end, label)
        for start, end in sorted(chains, key=lambda span: (span[0], -span[1]))
        if 2 * len(chains[start, end]) > len(parses)
        for label in _commonest(chains[start, end])
    ]
    tags = [_commonest(column) for column in zip(*(parse.tags for parse in parses), strict=True)]
    return Bracketing(parses[0].words, tags, phrases)


def _commonest(values: Sequence[T]) -> T:
    return Counter(values).most_common(1)[0][0]
