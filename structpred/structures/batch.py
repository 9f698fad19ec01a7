"""Inputs packed into ragged arrays, with their features brought to one scale."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from structpred.backend import Array, namespace
from structpred.errors import StructpredError
from structpred_kernels import host

from .arrays import stack
from .inputs import Input, check_gpu_values
from .moments import moments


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

        return cls(
            moments([item.features for item in inputs]),
            moments(_edge_tables(inputs) or [inputs[0].edge_features]),
            np.array([mean([i.sizes for i in inputs]), mean([i.boundaries for i in inputs])]),
        )

    def apply(self, batch: Batch, clip: float) -> Batch:
        def standardize(values: Array, statistics: Array) -> Array:
            xp = namespace(values)
            if not values.size:  # no rows, no columns, or unweighted edges, which count as 1
                values = xp.ones((len(values), statistics.shape[1]), np.float32)
                if not values.size:
                    return values
            exact = np.result_type(values.dtype, np.float32)
            if xp is np:  # NumPy is slow over short rows
                exact = np.dtype(np.float32 if exact == np.float32 else np.float64)
                out = np.empty(values.shape, np.float32)
                values, statistics = np.ascontiguousarray(values, exact), statistics.astype(exact)
                host.standardize(values, statistics, float(clip), out)
                return out
            mean, inverse = xp.asarray(statistics, exact)
            values = values - mean
            values *= inverse
            return xp.clip(values, -clip, clip, out=values).astype(np.float32, copy=False)

        return batch._replace(
            features=standardize(batch.features, self.features),
            edge_features=standardize(batch.edge_features, self.edge_features),
        )


def pack(inputs: Sequence[Input], units: Sequence[float] = (1.0, 1.0)) -> Batch:
    """Sizes and boundaries are measured in the two `units`. Where none are given, they are 1."""
    leaves, edges = [len(item.features) for item in inputs], [len(item.edges) for item in inputs]
    leaf_offsets = np.array([0, *accumulate(leaves)], np.int32)

    def weights(values: list[Any], counts: list[int], unit: float) -> Array:
        if all(value is None for value in values):
            return np.ones(sum(counts), np.float32)
        given = zip(values, counts, strict=True)
        joined = stack([np.full(n, unit) if v is None else v for v, n in given])
        return (joined / unit).clip(1e-12, 1e12).astype(np.float32)

    ends = stack([item.edges for item in inputs])
    if len(inputs) > 1:
        ends = ends + leaf_offsets[:-1].repeat([2 * count for count in edges]).reshape(-1, 2)
    return Batch(
        leaf_offsets,
        np.array([0, *accumulate(edges)], np.int32),
        np.arange(len(inputs), dtype=np.int32).repeat(leaves),
        stack([item.features for item in inputs]),
        stack([item.lookups for item in inputs]),
        weights([item.sizes for item in inputs], leaves, units[0]),
        ends,
        stack(_edge_tables(inputs)),
        weights([item.boundaries for item in inputs], edges, units[1]),
        max(leaves),
        inputs[0].is_chain,
    )


def join_batches(batches: Sequence[Batch]) -> Batch:
    """One batch of the trees of several, all scaled alike."""

    def joined(name: str, shifts: Array = None, start: int = 0) -> Array:
        parts = [getattr(batch, name)[start:] for batch in batches]
        if shifts is not None:
            parts = [part + np.int32(shift) for part, shift in zip(parts, shifts, strict=False)]
        return stack(parts)

    leaves, edges, trees = (
        np.cumsum([0, *counts])
        for counts in zip(*((b.n_leaves, len(b.edges), b.n_trees) for b in batches), strict=True)
    )
    return Batch(
        np.insert(joined("leaf_offsets", leaves, 1), 0, 0),
        np.insert(joined("edge_offsets", edges, 1), 0, 0),
        joined("tree_of_leaf", trees),
        joined("features"),
        joined("lookups"),
        joined("sizes"),
        joined("edges", leaves),
        joined("edge_features"),
        joined("boundaries"),
        max(batch.longest for batch in batches),
        batches[0].is_chain,
    )


class Layout(NamedTuple):
    """What all inputs of one model have in common."""

    is_chain: bool
    features: int
    lookups: int
    edge_features: int
    feature_names: tuple[str, ...] | None = None
    edge_feature_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, item: Input) -> "Layout":
        try:
            widths = item.features.shape[1], item.lookups.shape[1], item.edge_features.shape[1]
            return cls(item.is_chain, *widths, item.feature_names, item.edge_feature_names)
        except AttributeError as error:
            raise StructpredError(
                f"inputs must be Graphs or Chains, but {error}; "
                "a subclass of Input must call its constructor"
                if hasattr(item, "is_chain")
                else f"inputs must be Graphs or Chains, not {type(item).__name__}"
            ) from None

    @classmethod
    def shared_by(cls, inputs: Sequence[Input]) -> "Layout":
        layouts = list(map(cls.of, inputs))
        # Inputs without edges, and unweighted ones, say nothing of the edge features.
        telling = (
            found
            for found, item in zip(layouts, inputs, strict=True)
            if len(item.edges) and not item.is_unweighted
        )
        with_edges = (found for found, item in zip(layouts, inputs, strict=True) if len(item.edges))
        layout = next(telling, None) or next(with_edges, layouts[0])
        layout = layout._replace(
            feature_names=next(filter(None, (found.feature_names for found in layouts)), None),
            edge_feature_names=next(filter(None, (f.edge_feature_names for f in layouts)), None),
        )
        layout.check(inputs)
        return layout

    def check(self, inputs: Sequence[Input]) -> None:
        """Refuses inputs of another layout, and values on a GPU that are not finite."""
        is_on_host = True
        for index, item in enumerate(inputs):
            if (found := self.of(item)) != self:
                self._check_other(found, item, f"input {index}")
            is_on_host &= type(item.features) is type(item.edge_features) is np.ndarray
        if not is_on_host:
            check_gpu_values(inputs)

    def _check_other(self, found: "Layout", item: Input, name: str) -> None:
        takes_weights = self.edge_features == 1 and self.edge_feature_names in (None, ("weight",))
        edges_fit = (
            found.edge_features == self.edge_features
            or not len(item.edges)
            or (item.is_unweighted and takes_weights)
        )
        for kind, given, wanted in (
            ("features", found.feature_names, self.feature_names),
            ("edge features", found.edge_feature_names, self.edge_feature_names),
        ):
            if given and wanted and given != wanted:
                raise StructpredError(
                    f"{name} has the {kind} {list(given)}, where {list(wanted)} are expected, "
                    "in that order"
                )
        if found[:3] != self[:3] or not edges_fit:
            raise StructpredError(f"{name} is {found}, where {self} is expected")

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


def _edge_tables(inputs: Sequence[Input]) -> list[Array]:
    """The edge features of the inputs that have edges. Beside weighted edges, the others get 1."""
    tables = [item.edge_features for item in inputs if len(item.edges)]
    if len({table.shape[1] for table in tables}) < 2:
        return tables
    return [table if table.shape[1] else np.ones((len(table), 1), np.float32) for table in tables]
