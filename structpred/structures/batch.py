"""Inputs packed into ragged arrays, with their features brought to one scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, is_on_gpu, namespace, to_numpy
from structpred.errors import StructpredError

from .inputs import Chain, Input


class Batch(NamedTuple):
    """Leaves and edges are numbered through the whole batch."""

    leaf_offsets: Array  # [trees + 1]
    edge_offsets: Array  # [trees + 1]
    tree_of_leaf: Array
    features: Array
    lookups: Array
    sizes: Array
    edges: Array
    edge_features: Array
    boundaries: Array
    longest: int
    is_chain: bool

    @property
    def n_trees(self) -> int:
        return len(self.leaf_offsets) - 1

    @property
    def n_leaves(self) -> int:
        return len(self.sizes)

    @property
    def n_merges(self) -> int:
        return self.n_leaves - self.n_trees

    def weighted(self, units: Sequence[float]) -> "Batch":
        """With sizes and boundaries in these two units, as the kernels take them."""
        sizes, boundaries = (
            np.clip(values / unit, 1e-12, 1e12).astype(np.float32)
            for values, unit in zip((self.sizes, self.boundaries), units, strict=True)
        )
        return self._replace(sizes=sizes, boundaries=boundaries)


class Scaling(NamedTuple):
    """Statistics of the training inputs: rows of means and of inverse standard deviations."""

    features: Array
    edge_features: Array
    units: Array  # the mean size and the mean boundary

    @classmethod
    def fit(cls, inputs: Sequence[Input]) -> "Scaling":
        def mean(values: list[Any]) -> float:
            given = np.concatenate([np.empty(0), *(v for v in values if v is not None)])
            return float(given.mean()) if len(given) else 1.0

        with_edges = [item for item in inputs if len(item.edges)] or inputs[:1]
        return cls(
            _moments([item.features for item in inputs]),
            _moments([item.edge_features for item in with_edges]),
            np.array([mean([i.sizes for i in inputs]), mean([i.boundaries for i in inputs])]),
        )

    def apply(self, batch: Batch, clip: float) -> Batch:
        def standardize(values: Array, moments: Array) -> Array:
            xp = namespace(values)
            if not values.size:
                return xp.empty((len(values), moments.shape[1]), np.float32)
            mean, inverse = xp.asarray(moments, np.result_type(values.dtype, np.float32))
            values = values - mean
            values *= inverse
            return xp.clip(values, -clip, clip, out=values).astype(np.float32, copy=False)

        return batch.weighted(self.units)._replace(
            features=standardize(batch.features, self.features),
            edge_features=standardize(batch.edge_features, self.edge_features),
        )


def pack(inputs: Sequence[Input], units: Sequence[float] = (1.0, 1.0)) -> Batch:
    """`units` are the size and the boundary of inputs that give none."""
    leaves = np.array([len(item.features) for item in inputs])
    edges = np.array([len(item.edges) for item in inputs])
    leaf_offsets = np.concatenate([[0], np.cumsum(leaves)]).astype(np.int32)

    def weights(values: list[Any], counts: Array, unit: float) -> Array:
        if all(value is None for value in values):
            return np.full(counts.sum(), unit, np.float32)
        given = zip(values, counts, strict=True)
        return _stack([np.full(n, unit) if v is None else v for v, n in given])

    return Batch(
        leaf_offsets,
        np.concatenate([[0], np.cumsum(edges)]).astype(np.int32),
        np.repeat(np.arange(len(inputs), dtype=np.int32), leaves),
        _stack([item.features for item in inputs]),
        _stack([item.lookups for item in inputs]),
        weights([item.sizes for item in inputs], leaves, units[0]),
        _stack([item.edges for item in inputs]) + np.repeat(leaf_offsets[:-1], edges)[:, None],
        _stack([item.edge_features for item in inputs if len(item.edges)]),
        weights([item.boundaries for item in inputs], edges, units[1]),
        int(leaves.max()),
        isinstance(inputs[0], Chain),
    )


class Layout(NamedTuple):
    """What all inputs of one model have in common."""

    is_chain: bool
    features: int
    lookups: int
    edge_features: int

    @classmethod
    def of(cls, item: Input) -> "Layout":
        if not isinstance(item, Input):
            raise StructpredError(f"inputs must be Graphs or Chains, not {type(item).__name__}")
        widths = item.features.shape[1], item.lookups.shape[1], item.edge_features.shape[1]
        return cls(isinstance(item, Chain), *widths)

    @classmethod
    def shared_by(cls, inputs: Sequence[Input]) -> "Layout":
        # An input without edges says nothing of the edge features.
        with_edges = (item for item in inputs if len(getattr(item, "edges", ())))
        layout = cls.of(next(with_edges, inputs[0]))
        layout.check(inputs)
        return layout

    def check(self, inputs: Sequence[Input]) -> None:
        for index, item in enumerate(inputs):
            found = self.of(item)
            if found != self and (len(item.edges) or found[:3] != self[:3]):
                raise StructpredError(f"input {index} is {found}, where {self} is expected")

    def __str__(self) -> str:
        return (
            f"a {'chain' if self.is_chain else 'graph'} with {self.features} features, "
            f"{self.lookups} lookups and {self.edge_features} edge features"
        )


def split_by_cost(order: Array, costs: Array, budget: float) -> list[Array]:
    """Cuts `order` into runs of about equal cost, each near `budget` or one costly item."""
    ends = np.cumsum(costs[order])
    step = ends[-1] / max(np.ceil(ends[-1] / budget), 1)
    run = (ends - costs[order] / 2) // step
    return np.split(order, np.flatnonzero(np.diff(run)) + 1)


def _stack(arrays: list[Array]) -> Array:
    if len(arrays) < 2:
        return arrays[0] if arrays else np.empty((0, 0), np.float32)
    if set(map(type, arrays)) == {np.ndarray}:
        return np.concatenate(arrays)
    xp = namespace(next(filter(is_on_gpu, arrays), None))
    return xp.concatenate([xp.asarray(array) for array in arrays])


def _moments(tables: list[Array]) -> Array:
    def blocks() -> Any:
        return (to_numpy(_stack(tables[at : at + 256])) for at in range(0, len(tables), 256))

    rows = sum(map(len, tables))
    if not rows:
        return np.zeros((2, tables[0].shape[1]))
    mean = sum(block.sum(axis=0, dtype=np.float64) for block in blocks()) / rows
    deviation = np.sqrt(sum(np.square(block - mean).sum(axis=0) for block in blocks()) / rows)
    varies = deviation > 1e-12 * np.abs(mean)
    return np.stack([mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies)])
