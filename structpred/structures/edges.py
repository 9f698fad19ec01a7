"""Reading a graph's edges, in whichever form they come."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array, to_numpy
from structpred.errors import StructpredError

from .arrays import as_array, as_integers
from .networks import is_networkx, numbered_edges

MAX_EDGES = 500_000_000


class Edges(NamedTuple):
    pairs: NDArray[np.int32]  # [edges, 2]
    values: Array = None  # [edges], if they came from a matrix


def read_edges(edges: Any, leaves: int, rows: int | None) -> Edges:
    """`rows` is how many rows of per-edge data came with them, if any did."""
    if isinstance(edges, Edges):
        return edges
    if hasattr(edges, "tocsr"):
        return _sparse_edges(edges, leaves, rows)
    if is_networkx(edges):
        return Edges(_networkx_edges(edges, leaves))
    edges = to_numpy(as_array(edges, "edges"))
    if edges.shape == (leaves, leaves) and (leaves != 2 or _is_matrix_of_two(edges, rows)):
        return _matrix_edges(np.argwhere(edges), edges[edges != 0], rows)
    if edges.size == 0:
        return Edges(np.empty((0, 2), np.int32))
    if edges.ndim != 2 or 2 not in edges.shape:
        raise StructpredError(
            f"edges must be a list of pairs or a {leaves} x {leaves} matrix, not {edges.shape}"
        )
    if edges.size > 2 * MAX_EDGES:
        raise StructpredError(f"a graph can have {MAX_EDGES:,} edges at most")
    pairs = as_integers(edges if edges.shape[1] == 2 else edges.T, "edges")
    if pairs.astype(np.uint64).max() >= leaves:  # negative numbers wrap around
        bad = pairs[(pairs < 0) | (pairs >= leaves)][0]
        raise StructpredError(f"an edge names leaf {bad}, but the leaves are 0 to {leaves - 1}")
    return Edges(pairs.astype(np.int32, order="C"))


def _sparse_edges(matrix: Any, leaves: int, rows: int | None) -> Edges:
    if matrix.shape != (leaves, leaves):
        raise StructpredError(f"an adjacency matrix must be {leaves} x {leaves}")
    entries = matrix.tocsr().sorted_indices().tocoo()
    row, column, values = map(to_numpy, (entries.row, entries.col, entries.data))
    # A stored 0 is an edge, such as one between repeated points. That is not so for a stored
    # False, for the zeros that fill a block format's blocks, or for what `setdiag(0)` leaves.
    has_zero_edges = values.dtype.kind != "b" and matrix.format not in ("bsr", "dia")
    kept = (values != 0) | (has_zero_edges & (row != column))
    return _matrix_edges(np.stack([row[kept], column[kept]], axis=1), values[kept], rows)


def _matrix_edges(pairs: Array, values: Array, rows: int | None) -> Edges:
    if rows is not None and rows != len(pairs):  # then the rows follow the upper triangle
        upper = pairs[:, 0] < pairs[:, 1]
        pairs, values = pairs[upper], values[upper]
    return Edges(pairs.astype(np.int32, order="C"), values)


def _is_matrix_of_two(array: Array, rows: int | None) -> bool:
    """For two leaves, whether a 2 x 2 array is their matrix and not two pairs."""
    if array.dtype.kind in "bf" or array.max() > 1 or array.min() < 0:
        return True
    if rows == 2:
        return False
    if array.tolist() in ([[1, 0], [0, 1]], [[0, 0], [1, 1]], [[1, 1], [0, 0]]):
        raise StructpredError(
            f"the edges {array.tolist()} could be two pairs or a 2 x 2 matrix, which disagree: "
            "give [[0, 1]] for an edge, or [] for none"
        )
    return bool(array[0, 1] == array[1, 0])


def _networkx_edges(graph: Any, leaves: int) -> Array:
    nodes = list(graph)
    if len(nodes) != leaves:
        raise StructpredError(f"the networkx graph has {len(nodes)} nodes, for {leaves} leaves")
    if nodes != list(range(leaves)) and set(nodes) == set(range(leaves)):
        raise StructpredError(
            "the rows of features could follow the networkx graph's numbers or its order of "
            "nodes, which differ: pass list(graph.edges) for the first, or "
            "networkx.convert_node_labels_to_integers(graph) for the second"
        )
    return numbered_edges(graph)
