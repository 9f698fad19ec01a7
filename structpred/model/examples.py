"""From what a caller passes as `X` and `y` to inputs and correct trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structpred.errors import StructpredError
from structpred.structures.batch import Layout
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Input


def as_inputs(given: Any) -> list[Input]:
    """One input or many, each an `Input` or a networkx graph."""
    return [given] if _is_one_input(given) else list(given)


def as_examples(given: Any, answers: Any) -> tuple[list[Input], list[CorrectTrees]]:
    """Inputs, and for each its `CorrectTrees` or its leaves' group ids, checked together."""
    inputs = as_inputs(given)
    answers = [answers] if isinstance(answers, CorrectTrees) else list(answers)
    if len(inputs) == 1 and answers and not _is_answer(answers[0]):
        answers = [answers]
    correct = [a if isinstance(a, CorrectTrees) else CorrectTrees.from_groups(a) for a in answers]
    check_examples(inputs, correct)
    return inputs, correct


def _is_one_input(given: Any) -> bool:
    return hasattr(given, "edges")


def _is_answer(value: Any) -> bool:
    return isinstance(value, CorrectTrees | list | tuple) or np.ndim(value) > 0


def check_examples(inputs: Sequence[Input], correct: Sequence[CorrectTrees]) -> None:
    """Refuses inputs and correct trees that do not pair up."""
    if len(inputs) != len(correct) or not inputs:
        raise StructpredError(
            f"each input needs its correct trees or its array of group ids, and there must be "
            f"some: got {len(inputs)} inputs and {len(correct)} answers"
        )
    for index, (item, trees) in enumerate(zip(inputs, correct, strict=True)):
        Layout.of(item)
        if not isinstance(trees, CorrectTrees):
            raise StructpredError(f"expected CorrectTrees, not {type(trees).__name__}")
        if trees.n_leaves != len(item):
            raise StructpredError(
                f"input {index} has {len(item)} leaves, but its correct trees have {trees.n_leaves}"
            )
        if trees.grouped != correct[0].grouped:
            raise StructpredError("correct trees must all come from groups, or none of them")
