"""Splitting examples at random, so that no group or repeated item lies on both sides."""

from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from structpred.errors import StructpredError, warn
from structpred.files import fingerprint

T = TypeVar("T")

SMALLEST_TO_SPLIT, MOST_HELD_OUT = 100, 1000


def hold_out(examples: Sequence[T], share: float, seed: int) -> tuple[list[T], list[T]]:
    """Splits examples into training and dev data. Equal items, and each group, stay together.

    Args:
        examples: `Example`s, or bare items.
        share: Of the distinct ones, to hold out: 1,000 at most, and none of fewer than 100.
        seed: Decides which.
    """
    if not share or len(examples) < SMALLEST_TO_SPLIT:
        return list(examples), []
    ranks = _group_ranks(examples, seed)
    groups = int(ranks.max()) + 1
    size = min(int(groups * share), MOST_HELD_OUT) if groups >= SMALLEST_TO_SPLIT else 0
    return _split(examples, ranks < size)


def training_and_dev(
    examples: Sequence[T], dev: Sequence[T] | None, share: float, seed: int
) -> tuple[Sequence[T], Sequence[T]]:
    """The data that a modality's `fit` works with.

    Args:
        examples: To train on. None at all is an error.
        dev: Checked by `report_overlap`. If it is None, `hold_out` takes some of the examples.
        share: As for `hold_out`.
        seed: As for `hold_out`.
    """
    if not examples:
        raise StructpredError("there are no examples to train on")
    if dev is None:
        return hold_out(examples, share, seed)
    report_overlap(examples, dev)
    return examples, dev


def folds(examples: Sequence[T], count: int, seed: int) -> list[tuple[list[T], list[T]]]:
    """The training and test examples of each fold."""
    ranks = _group_ranks(examples, seed)
    if (groups := len(set(ranks.tolist()))) < count:
        raise StructpredError(f"{groups} distinct examples are too few for {count} folds")
    return [_split(examples, ranks % count == fold) for fold in range(count)]


def report_overlap(examples: Sequence[Any], dev: Sequence[Any]) -> None:
    """Warns of the `dev` examples whose item or group is also among the training `examples`."""
    trained = {key for example in examples for key in _keys(example)} if len(dev) else set()
    if seen := [example for example in dev if trained.intersection(_keys(example))]:
        name = getattr(seen[0], "name", "")
        warn(
            f"{len(seen):,} of the {len(dev):,} dev examples are also in the training data"
            f"{f' (the first is {name})' if name else ''}, so the dev figures are too good"
        )


def _keys(example: Any) -> list[Hashable]:
    if not hasattr(example, "reference"):
        return [("item", fingerprint(example))]
    group = [] if example.group is None else [("group", example.group)]
    return [("item", fingerprint(example.item)), *group]


def _group_ranks(examples: Sequence[Any], seed: int) -> Any:
    """For each example, the place in a random order of all that must stay with it."""
    from scipy.sparse import coo_array, csgraph

    first_with: dict[Hashable, int] = {}
    links = [
        (index, first_with.setdefault(key, index))
        for index, example in enumerate(examples)
        for key in _keys(example)
    ]
    ends = np.array(links, np.int32).reshape(-1, 2).T
    linked = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(examples),) * 2)
    count, groups = csgraph.connected_components(linked, directed=False)
    return np.random.default_rng(seed).permutation(count)[groups]


def _split(examples: Sequence[T], held: Any) -> tuple[list[T], list[T]]:
    return list(compress(examples, ~held)), list(compress(examples, held))
