"""Splitting examples at random, with those of one group kept together."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from structpred.errors import StructpredError

T = TypeVar("T")

SMALLEST_TO_SPLIT, MOST_HELD_OUT = 100, 1000


def hold_out(examples: Sequence[T], share: float, seed: int) -> tuple[list[T], list[T]]:
    """Splits off dev data, where there are enough examples."""
    ranks = _group_ranks(examples, seed)
    groups = len(set(ranks.tolist()))
    size = min(int(groups * share), MOST_HELD_OUT) if groups >= SMALLEST_TO_SPLIT else 0
    return _split(examples, ranks < size)


def folds(examples: Sequence[T], count: int, seed: int) -> list[tuple[list[T], list[T]]]:
    """The training and test examples of each fold."""
    ranks = _group_ranks(examples, seed)
    if len(set(ranks.tolist())) < count:
        raise StructpredError(f"{len(examples)} examples are too few for {count} folds")
    return [_split(examples, ranks % count == fold) for fold in range(count)]


def _group_ranks(examples: Sequence[Any], seed: int) -> Any:
    numbers: dict[Any, int] = {}
    groups = [
        numbers.setdefault(getattr(example, "group", None) or index, len(numbers))
        for index, example in enumerate(examples)
    ]
    return np.random.default_rng(seed).permutation(len(numbers))[groups]


def _split(examples: Sequence[T], held: Any) -> tuple[list[T], list[T]]:
    return list(compress(examples, ~held)), list(compress(examples, held))
