"""Summing the gradients of shards, in an order that no number of cores or workers changes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import numpy as np

from structpred.backend import Array, Backend, Device, get_backend
from structpred.layers import Pass, Weights

T = TypeVar("T")
# Returns a shard's loss, and adds its gradient to the pass.
Objective: TypeAlias = Callable[[Pass, Any], float]
Seed: TypeAlias = Sequence[int] | None
# Takes shards' numbers with their seeds, and gives their summed loss and gradient.
Summing: TypeAlias = Callable[[Sequence[tuple[int, Seed]]], tuple[float, Array]]

MOST_BLOCKS = 32


def blocks_of(tasks: Sequence[T]) -> list[Sequence[T]]:
    """The runs of shards that are each summed in one place."""
    size = math.ceil(len(tasks) / MOST_BLOCKS)
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def block_gradient(
    objective: Objective,
    backend: Backend,
    weights: Weights,
    block: Iterable[tuple[Any, Seed]],
    out: Array,
) -> float:
    out.fill(0)
    gradients = Weights(weights.shapes, out)
    with np.errstate(all="ignore"):  # a loss that is no longer finite is reported once, later
        return sum(
            objective(Pass(backend, weights, gradients, seed), shard) for shard, seed in block
        )


@contextmanager
def summing_here(
    objective: Objective, shards: Sequence[Any], weights: Weights, device: Device
) -> Iterator[Summing]:
    backend = get_backend(device)
    placed = backend.put(list(shards))
    buffers: list[Array] = []

    def add_up(tasks: Sequence[tuple[int, Seed]]) -> tuple[float, Array]:
        blocks = blocks_of([(placed[shard], seed) for shard, seed in tasks])
        while len(buffers) < len(blocks):
            buffers.append(backend.floats(len(weights.flat)))
        losses = backend.map(
            lambda i: block_gradient(objective, backend, weights, blocks[i], buffers[i]),
            range(len(blocks)),
        )

        def accumulate(part: slice) -> None:
            for buffer in buffers[1 : len(blocks)]:
                buffers[0][part] += buffer[part]

        backend.map(accumulate, backend.slices(len(weights.flat)))
        return sum(losses), buffers[0]

    yield add_up
