"""What the network parses: things, and which of them touch."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array, get_backend, is_on_gpu
from structpred.errors import StructpredError
from structpred_kernels import host

from . import networks
from .arrays import (
    are_values_good,
    as_integers,
    as_table,
    as_weights,
    check_rows,
    check_values,
    column_names,
)
from .edges import Edges, read_edges

MAX_LEAVES = 50_000_000


class Input:
    """Leaves, and the edges that say which of them touch. `Graph` and `Chain` are its two forms.

    A subclass calls this constructor, and may then keep anything else with the input: it comes
    back as `tree.input`. The core reads only the attributes below, which the constructor sets.

    Args:
        features: [leaves, any], or a data frame. It may be None if there are `lookups`.
        edges: [edges, 2] pairs of leaves, [2, edges] rows of their ends, a sparse or dense
            [leaves, leaves] matrix, or a networkx graph. A chain takes none. Self-loops are
            dropped, and an edge given more than once counts once, with the mean of its values.
        edge_features: [edges, any]. By default, a matrix's values.
        sizes: [leaves] positive weights.
        boundaries: [edges] positive weights.
        lookups: [leaves, any] ids of learned vectors, which are summed. 0 is "unknown".

    Attributes:
        is_chain: Set it in a subclass whose leaves form a sequence that trees must keep in order.
        features: [leaves, any], on the host or a GPU.
        lookups: [leaves, any] int32.
        edges: [edges, 2] int32, each pair once.
        edge_features: [edges, any], on the host or a GPU.
        sizes: [leaves], or None.
        boundaries: [edges], or None.
        feature_names: Of the columns of `features`, or None. A model refuses other names.
        edge_feature_names: Likewise.
        is_unweighted: Whether the edges came from a matrix of 1s. They then have no feature, but
            a model that takes one gets 1 for each.
    """

    is_chain: ClassVar[bool] = False
    features: Array
    lookups: NDArray[np.int32]
    edges: NDArray[np.int32]
    edge_features: Array
    sizes: NDArray[np.float64] | None = None
    boundaries: NDArray[np.float64] | None = None
    feature_names: tuple[str, ...] | None = None
    edge_feature_names: tuple[str, ...] | None = None
    is_unweighted = False

    def __init__(
        self,
        features: Any = None,
        edges: Any = None,
        *,
        edge_features: Any = None,
        sizes: Any = None,
        boundaries: Any = None,
        lookups: Any = None,
    ) -> None:
        if self.is_chain != (edges is None):
            raise StructpredError("a graph needs its edges, and a chain takes none")
        self._set_leaves(features, lookups, sizes)
        if self.is_chain:
            self.edges = (np.arange(1, 2 * len(self) - 1, dtype=np.int32) >> 1).reshape(-1, 2)
            self._set_edge_data(edge_features, boundaries)
            return
        per_edge = boundaries if edge_features is None else edge_features
        rows = None if per_edge is None else np.shape(per_edge)[0]
        self.edges, values = read_edges(edges, len(self), rows)
        if edge_features is None and values is not None:
            self.is_unweighted = bool((values == 1).all())
            edge_features = None if self.is_unweighted else values
        self._set_edge_data(edge_features, boundaries)
        if not host.is_simple(self.edges, len(self)):
            self._simplify()

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} leaves and {len(self.edges)} edges>"

    @property
    def fingerprint(self) -> Any:
        """What equal inputs share, so that a split keeps them on one side."""
        if is_on_gpu(self.features) or is_on_gpu(self.edge_features):
            return id(self)
        return self.features, self.lookups, self.edges, self.edge_features

    def _set_leaves(self, features: Any, lookups: Any, sizes: Any) -> None:
        if features is None and lookups is None:
            raise StructpredError("an input needs features, lookups or both")
        if features is not None:
            self.features = as_table(features, "features")
            self.feature_names = column_names(features)
        if lookups is None:
            self.lookups = np.empty((len(self), 0), np.int32)
        else:
            ids = as_integers(lookups, "lookups")
            ids = ids[:, None] if ids.ndim == 1 else ids
            if ids.ndim != 2 or (ids.size and not 0 <= ids.min() <= ids.max() < MAX_LEAVES):
                raise StructpredError(f"lookups must be a table of ids from 0 to {MAX_LEAVES:,}")
            self.lookups = ids.astype(np.int32, copy=False)
            if features is None:
                self.features = np.empty((len(ids), 0), np.float32)
        check_rows(self.lookups, len(self), "lookups", "leaves")
        if not 1 <= len(self) <= MAX_LEAVES:
            raise StructpredError(f"an input needs 1 to {MAX_LEAVES:,} leaves, not {len(self):,}")
        self.sizes = as_weights(sizes, len(self), "sizes", "leaves")

    def _set_edge_data(self, features: Any, boundaries: Any) -> None:
        self.boundaries = as_weights(boundaries, len(self.edges), "boundaries", "edges")
        if features is None:
            self.edge_features = np.empty((len(self.edges), 0), np.float32)
        else:
            self.edge_features = as_table(features, "edge_features")
            self.edge_feature_names = column_names(features)
            check_rows(self.edge_features, len(self.edges), "edge_features", "edges")

    def _simplify(self) -> None:
        u, v = self.edges[:, 0], self.edges[:, 1]
        keys = np.minimum(u, v) * np.int64(len(self)) + np.maximum(u, v)
        rows = np.flatnonzero(u != v)
        unique, copy_of, copies = np.unique(keys[rows], return_inverse=True, return_counts=True)

        def mean(values: Array) -> Any:
            if is_on_gpu(values):
                gpu = get_backend("cuda")
                targets, sources, shares = gpu.put((copy_of, rows, 1 / copies[copy_of]))
                means = gpu.zeros(len(unique), values.shape[1])
                return gpu.add_rows(means, targets, values, sources, shares)
            total = np.zeros((len(unique), *values.shape[1:]))
            np.add.at(total, copy_of, values[rows])
            return (total.T / copies).T

        self.edges = np.stack(np.divmod(unique, len(self)), axis=1).astype(np.int32)
        self.edge_features = mean(self.edge_features)
        self.boundaries = None if self.boundaries is None else mean(self.boundaries)


class Chain(Input):
    """A sequence: each leaf touches the next, and trees keep their order.

    Args:
        features: [leaves, any], or a data frame. It may be None if there are `lookups`.
        lookups: [leaves, any] ids of learned vectors, which are summed. 0 is "unknown".
        edge_features: [leaves - 1, any], a row for each gap.
        sizes: [leaves] positive weights.
    """

    is_chain = True

    def __init__(
        self,
        features: Any = None,
        *,
        lookups: Any = None,
        edge_features: Any = None,
        sizes: Any = None,
    ) -> None:
        super().__init__(features, lookups=lookups, edge_features=edge_features, sizes=sizes)

    def split(self, lengths: Sequence[int]) -> list[Self]:
        """Its pieces of these `lengths`, which share its arrays.

        For many short chains, this is several times as fast as constructing each.
        """
        if sum(lengths) != len(self) or min(lengths) < 1:
            raise StructpredError(f"the lengths must be positive, and add up to {len(self):,}")
        pieces = []
        for start, stop in pairwise([0, *accumulate(lengths)]):
            piece = object.__new__(type(self))
            piece.__dict__ = vars(self).copy()
            piece.features, piece.lookups = self.features[start:stop], self.lookups[start:stop]
            piece.edges = self.edges[: stop - start - 1]
            piece.edge_features = self.edge_features[start : stop - 1]
            piece.sizes = None if self.sizes is None else self.sizes[start:stop]
            pieces.append(piece)
        return pieces


class Graph(Input):
    """An undirected graph, as in `Graph(features, edges)`. Its arguments are those of `Input`."""

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        features: str | Sequence[str] | None = None,
        edge_features: str | Sequence[str] | None = None,
        *,
        sizes: str | None = None,
        boundaries: str | None = None,
    ) -> Self:
        """A networkx graph's nodes as leaves, in the order of `list(graph)`.

        Args:
            graph: Of any networkx class. Directions are ignored.
            features: The node attributes to use, each a number or a vector. By default, all
                that are; if there is none, the node's degree.
            edge_features: Likewise, of the edges.
            sizes: The node attribute that weighs the leaves.
            boundaries: The edge attribute that weighs the edges.
        """

        def table(records: list[Any], names: Any, owner: str) -> Any:
            names = networks.numeric_attributes(records) if names is None else names
            return networks.attribute_table(
                records, [names] if isinstance(names, str) else names, owner
            )

        nodes = [attributes for _, attributes in graph.nodes(data=True)]
        edges = [attributes for _, _, attributes in graph.edges(data=True)]
        values, names = table(nodes, features, "node")
        if values is None:
            values, names = [degree for _, degree in graph.degree], ("degree",)
        edge_values, edge_names = table(edges, edge_features, "edge")
        made = cls(
            values,
            Edges(networks.numbered_edges(graph)),
            edge_features=edge_values,
            sizes=table(nodes, sizes or (), "node")[0],
            boundaries=table(edges, boundaries or (), "edge")[0],
        )
        made.feature_names, made.edge_feature_names = names, edge_names
        made.is_unweighted = edge_values is None
        return made


def check_gpu_values(inputs: Sequence[Input]) -> None:
    """Makes the check that constructors put off for tables on a GPU, with one wait for all."""
    tables = [
        (table, name, index)
        for index, item in enumerate(inputs)
        for table, name in ((item.features, "features"), (item.edge_features, "edge_features"))
        if is_on_gpu(table) and table.size
    ]
    if tables and not are_values_good([table for table, _, _ in tables]):
        for table, name, index in tables:
            check_values(table, f"input {index}'s {name}")
