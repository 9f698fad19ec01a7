"""Summing the gradients of shards.

On the CPU each shard is a task, and the order of the sum is one that no number of cores or
workers changes. On a GPU the shards of a step are joined, and take one pass.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import numpy as np

from structpred.backend import Array, Backend, Device, get_backend
from structpred.layers import Pass, Weights

T = TypeVar("T")
Objective: TypeAlias = Callable[[Pass, Any], Any]
"""Returns a shard's loss, as a float or a 0-d array, and adds its gradient to the pass."""
Join: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]
"""Makes fewer, larger shards whose losses have the same sum."""
Seed: TypeAlias = Sequence[int] | None
# Takes shards' numbers with their seeds, and gives their mean loss and gradient.
Averaging: TypeAlias = Callable[[Sequence[tuple[int, Seed]]], tuple[float, Array]]

MOST_BLOCKS = 32


def blocks_of(tasks: Sequence[T], most: int = MOST_BLOCKS) -> list[Sequence[T]]:
    """The runs of shards that are each summed in one place."""
    size = math.ceil(len(tasks) / most)
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def block_gradient(
    objective: Objective,
    backend: Backend,
    weights: Weights,
    block: Iterable[tuple[Any, Seed]],
    out: Array,
) -> float:
    """The summed loss of shards with their seeds, one after another. `out` gets the gradient."""
    out.fill(0)
    gradients = Weights(weights.shapes, out)
    with np.errstate(all="ignore"):  # a loss that is no longer finite is reported once, later
        return sum(
            float(objective(Pass(backend, weights, gradients, seed), shard))
            for shard, seed in block
        )


class GpuSummer:
    """Keeps shards on a GPU, joined as the steps ask for them, and sums their gradients."""

    def __init__(
        self,
        objective: Objective,
        backend: Backend,
        weights: Weights,
        join: Join | None,
        n_shards: int,
    ) -> None:
        self.objective, self.backend, self.weights = objective, backend, weights
        self.join, self.n_shards = join, n_shards
        self.gradients = Weights(weights.shapes, backend.floats(len(weights.flat)))
        self._resident: dict[tuple[int, ...], Sequence[Any]] = {}
        self._seeded: Pass | None = None

    def __call__(
        self, tasks: Sequence[tuple[int, Seed]], shards: Sequence[Any] | Mapping[int, Any]
    ) -> float:
        """The summed loss. Its gradient is left in `gradients`."""
        numbers = tuple(number for number, _ in tasks)
        groups = [numbers] if self.join else [(number,) for number in numbers]
        run = self._pass(tasks[0][1])
        self.gradients.flat.fill(0)
        with np.errstate(all="ignore"):
            first, *rest = [
                self.objective(run, shard)
                for group in groups
                for shard in self._placed(group, shards)
            ]
        return float(sum(rest, first))

    def _pass(self, seed: Seed) -> Pass:
        if seed is None:
            return Pass(self.backend, self.weights, self.gradients)
        # A GPU's random generator is costly to make, so one serves the whole training.
        self._seeded = self._seeded or Pass(self.backend, self.weights, self.gradients, seed)
        return self._seeded

    def _placed(self, group: tuple[int, ...], shards: Any) -> Sequence[Any]:
        if group not in self._resident:
            # A trainer that groups its shards anew each epoch must not fill the memory.
            if sum(map(len, self._resident)) + len(group) > self.n_shards:
                self._resident.clear()
            chosen = [shards[number] for number in group]
            self._resident[group] = self.backend.put(self.join(chosen) if self.join else chosen)
        return self._resident[group]


@contextmanager
def averaging_here(
    objective: Objective,
    shards: Sequence[Any],
    weights: Weights,
    device: Device,
    join: Join | None,
) -> Iterator[Averaging]:
    backend = get_backend(device)
    if backend.name == "cpu":
        yield _on_all_cores(objective, backend, backend.put(list(shards)), weights)
        return
    summer = GpuSummer(objective, backend, weights, join, len(shards))

    def average(tasks: Sequence[tuple[int, Seed]]) -> tuple[float, Array]:
        loss, gradient = summer(tasks, shards), summer.gradients.flat
        gradient *= np.float32(1 / len(tasks))
        return loss / len(tasks), gradient

    yield average


def _on_all_cores(
    objective: Objective, backend: Backend, shards: Sequence[Any], weights: Weights
) -> Averaging:
    buffers: list[Array] = []

    def average(tasks: Sequence[tuple[int, Seed]]) -> tuple[float, Array]:
        blocks = blocks_of([(shards[number], seed) for number, seed in tasks])
        while len(buffers) < len(blocks):
            buffers.append(backend.floats(len(weights.flat)))
        losses = backend.map(
            lambda i: block_gradient(objective, backend, weights, blocks[i], buffers[i]),
            range(len(blocks)),
        )

        def accumulate(part: slice) -> None:
            total = buffers[0][part]
            for buffer in buffers[1 : len(blocks)]:
                total += buffer[part]
            total *= np.float32(1 / len(tasks))

        backend.map(accumulate, backend.slices(len(weights.flat)))
        return sum(losses) / len(tasks), buffers[0]

    return average
