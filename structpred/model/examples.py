"""From what a caller passes as `X` and `y` to inputs and correct trees."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from structpred.errors import StructpredError
from structpred.structures.batch import Layout
from structpred.structures.correct import CorrectTrees
from structpred.structures.inputs import Graph, Input
from structpred.structures.networks import is_networkx, numeric_attributes


def as_inputs(given: Any) -> list[Input]:
    """One input or many, each an `Input` or a networkx graph."""
    return [Graph.from_networkx(item) if is_networkx(item) else item for item in listed(given)]


def as_examples(given: Any, answers: Any) -> tuple[list[Input], list[CorrectTrees]]:
    """Inputs, and for each its `CorrectTrees` or its leaves' group ids, checked together."""
    given = listed(given)
    if not isinstance(answers, CorrectTrees | Iterable):
        raise StructpredError(
            f"y must give each input its groups or correct trees, not {answers!r}"
        )
    answers = [answers] if isinstance(answers, CorrectTrees | Mapping) else list(answers)
    if len(given) == 1 and answers and not _is_answer(answers[0]):
        answers = [answers]
    inputs = as_inputs(given)
    if len(given) == len(answers):
        answers = list(map(_by_leaf, given, answers))
        _check_for_answers_in_attributes(given, answers)
    correct = [a if isinstance(a, CorrectTrees) else CorrectTrees.from_groups(a) for a in answers]
    check_examples(inputs, correct)
    return inputs, correct


def listed(given: Any) -> list[Any]:
    """One input or many, as a list."""
    return [given] if hasattr(given, "edges") else list(given)


def _by_leaf(item: Any, answer: Any) -> Any:
    """Group ids may be a mapping from a networkx graph's nodes, or from leaves' numbers."""
    if not isinstance(answer, Mapping):
        return answer
    try:
        return [answer[node] for node in (item if is_networkx(item) else range(len(item)))]
    except KeyError as error:
        raise StructpredError(f"y has no group for the node {error}") from None


def _check_for_answers_in_attributes(graphs: Sequence[Any], answers: Sequence[Any]) -> None:
    """A bare networkx graph gives all its numbers as features, and the answer may be among them."""
    if not graphs or not all(map(is_networkx, graphs)):
        return

    def is_answer(name: str, graph: Any, answer: Any) -> bool:
        values = [value for _, value in graph.nodes(data=name)]
        if not isinstance(answer, CorrectTrees):
            return np.array_equal(values, answer)
        return answer.grouped and np.array_equal(
            np.unique(values, return_inverse=True)[1],
            np.unique(answer.parents[: answer.n_leaves], return_inverse=True)[1],
        )

    for name in numeric_attributes([record for _, record in graphs[0].nodes(data=True)]):
        if all(is_answer(name, *pair) for pair in zip(graphs, answers, strict=True)):
            raise StructpredError(
                f"the node attribute {name!r} holds the groups, and would be used as a feature: "
                "remove it, or choose the features with Graph.from_networkx(graph, [names])"
            )


def _is_answer(value: Any) -> bool:
    return isinstance(value, CorrectTrees | Mapping | list | tuple) or np.ndim(value) > 0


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
