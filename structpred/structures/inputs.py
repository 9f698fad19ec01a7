"""What the network parses: things, and which of them touch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array, get_backend, is_on_gpu, to_numpy
from structpred.errors import StructpredError
from structpred_kernels import host

MAX_LEAVES = 50_000_000
MAX_EDGES = 500_000_000
LARGEST = 1e37  # differences of features must fit in float32


class Input:
    """The base of `Graph` and `Chain`. Subclass either to carry more with an input."""

    is_chain = False
    features: Array  # [leaves, any]
    lookups: NDArray[np.int32]  # [leaves, any]
    edges: NDArray[np.int32]  # [edges, 2], each pair once
    edge_features: Array  # [edges, any]
    sizes: NDArray[np.float64] | None
    boundaries: NDArray[np.float64] | None

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} leaves and {len(self.edges)} edges>"

    def _set_leaves(self, features: Any, lookups: Any, sizes: Any) -> None:
        if features is None and lookups is None:
            raise StructpredError("an input needs features, lookups or both")
        if features is not None:
            self.features = _table(features, "features")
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
        _check_rows(self.lookups, len(self), "lookups", "leaves")
        if not 1 <= len(self) <= MAX_LEAVES:
            raise StructpredError(f"an input needs 1 to {MAX_LEAVES:,} leaves, not {len(self):,}")
        self.sizes = _positive(sizes, len(self), "sizes", "leaves")

    def _set_edges(self, edges: Any, edge_features: Any, boundaries: Any) -> None:
        self.edges = edges
        self.boundaries = _positive(boundaries, len(edges), "boundaries", "edges")
        if edge_features is None:
            self.edge_features = np.empty((len(edges), 0), np.float32)
        else:
            self.edge_features = _table(edge_features, "edge_features")
            _check_rows(self.edge_features, len(edges), "edge_features", "edges")


class Chain(Input):
    """A sequence: each leaf touches the next, and trees keep their order.

    `features` is [leaves, any]. `lookups` is [leaves, any]: ids of learned vectors, which are
    summed; 0 is "unknown". `edge_features` has a row for each gap.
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
        self._set_leaves(features, lookups, sizes)
        edges = (np.arange(1, 2 * len(self) - 1, dtype=np.int32) >> 1).reshape(-1, 2)
        self._set_edges(edges, edge_features, None)


class Graph(Input):
    """An undirected graph, whose `edges` are a list of pairs, or a sparse or dense matrix.

    `sizes` weigh the leaves, and `boundaries` the edges. Self-loops are dropped. An edge given
    more than once, in either direction, counts once, with the mean of its values. A matrix's
    values, unless all are 1, are the edge feature where none is given.
    """

    def __init__(
        self,
        features: Any,
        edges: Any,
        *,
        edge_features: Any = None,
        sizes: Any = None,
        boundaries: Any = None,
        lookups: Any = None,
    ) -> None:
        self._set_leaves(features, lookups, sizes)
        per_edge = boundaries if edge_features is None else edge_features
        pairs, values = _edge_list(
            edges, len(self), None if per_edge is None else np.shape(per_edge)[0]
        )
        self._set_edges(pairs, values if edge_features is None else edge_features, boundaries)
        if not host.is_simple(self.edges, len(self.features)):
            self._simplify()

    def _simplify(self) -> None:
        u, v = self.edges[:, 0], self.edges[:, 1]
        keys = np.minimum(u, v) * np.int64(len(self)) + np.maximum(u, v)
        loops = u == v
        unique, copy_of, copies = np.unique(keys[~loops], return_inverse=True, return_counts=True)

        def mean(values: Array) -> Any:
            total = np.zeros((len(unique), *values.shape[1:]))
            np.add.at(total, copy_of, to_numpy(values)[~loops])
            return (total.T / copies).T

        self.edges = np.stack(np.divmod(unique, len(self)), axis=1).astype(np.int32)
        self.edge_features = mean(self.edge_features)
        self.boundaries = None if self.boundaries is None else mean(self.boundaries)


def as_array(value: Any, name: str) -> Array:
    """A NumPy or CuPy array of numbers, on the device where `value` is."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    try:
        if hasattr(value, "toarray"):
            value = value.toarray()
        elif hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            value = value.detach() if hasattr(value, "detach") else value
            value = (get_backend("cuda").xp if is_on_gpu(value) else np).from_dlpack(value)
        array = value if is_on_gpu(value) else np.asarray(value)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64, casting="unsafe")
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise StructpredError(f"{name} must be an array of numbers: {error}") from error


def as_integers(value: Any, name: str) -> NDArray[Any]:
    array: NDArray[Any] = to_numpy(as_array(value, name))
    if array.dtype.kind == "i":
        return array
    if array.dtype.kind == "f" and not (np.isfinite(array) & (array == np.rint(array))).all():
        raise StructpredError(f"{name} must be whole numbers")
    return array.astype(np.int64)


def _table(value: Any, name: str) -> Array:
    table = as_array(value, name)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2:
        raise StructpredError(f"{name} must be a table of rows, not of shape {table.shape}")
    if table.size and not float(abs(table).max()) <= LARGEST:
        row, column = np.argwhere(~(np.abs(to_numpy(table), dtype=np.float64) <= LARGEST))[0]
        fault = "a value too large" if np.isfinite(table[row, column]) else "NaN or infinity"
        raise StructpredError(f"{name} has {fault} in row {row}, column {column}")
    return table


def _positive(value: Any, count: int, name: str, unit: str) -> NDArray[np.float64] | None:
    if value is None:
        return None
    array: NDArray[np.float64] = to_numpy(as_array(value, name)).astype(np.float64).ravel()
    _check_rows(array, count, name, unit)
    if count and not 0 < array.min() <= array.max() < np.inf:
        raise StructpredError(f"{name} must be positive and finite")
    return array


def _check_rows(array: Array, count: int, name: str, unit: str) -> None:
    if len(array) != count:
        raise StructpredError(f"{name} has {len(array)} rows, but there are {count} {unit}")


def _edge_list(edges: Any, leaves: int, rows: int | None) -> tuple[NDArray[np.int32], Any]:
    """Pairs of leaves, and the matrix's values if it has any. `rows` is the count expected."""
    if hasattr(edges, "tocsr"):
        if edges.shape != (leaves, leaves):
            raise StructpredError(f"an adjacency matrix must be {leaves} x {leaves}")
        matrix = edges.tocsr().sorted_indices().tocoo()
        entries = [
            to_numpy(part[matrix.data != 0]) for part in (matrix.row, matrix.col, matrix.data)
        ]
        return _matrix_edges(np.stack(entries[:2], axis=1), entries[2], rows)
    array = to_numpy(as_array(edges, "edges"))
    if array.shape == (leaves, leaves) and (leaves != 2 or array.dtype.kind in "bf"):
        return _matrix_edges(np.argwhere(array), array[array != 0], rows)
    if array.size == 0:
        return np.empty((0, 2), np.int32), None
    if array.ndim != 2 or 2 not in array.shape:
        raise StructpredError(
            f"edges must be a list of pairs or a {leaves} x {leaves} matrix, not {array.shape}"
        )
    if array.size > 2 * MAX_EDGES:
        raise StructpredError(f"a graph can have {MAX_EDGES:,} edges at most")
    pairs = as_integers(array if array.shape[1] == 2 else array.T, "edges")
    if pairs.astype(np.uint64).max() >= leaves:  # negative numbers wrap around
        bad = pairs[(pairs < 0) | (pairs >= leaves)][0]
        raise StructpredError(f"an edge names leaf {bad}, but the leaves are 0 to {leaves - 1}")
    return pairs.astype(np.int32, order="C"), None


def _matrix_edges(pairs: Any, values: Any, rows: int | None) -> tuple[NDArray[np.int32], Any]:
    if rows is not None and rows != len(pairs):  # then the rows follow the upper triangle
        upper = pairs[:, 0] < pairs[:, 1]
        pairs, values = pairs[upper], values[upper]
    return pairs.astype(np.int32, order="C"), None if (values == 1).all() else values
