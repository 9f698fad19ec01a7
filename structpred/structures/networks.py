"""Reading networkx graphs, without importing networkx."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from structpred.backend import Array
from structpred.errors import StructpredError


def is_networkx(value: Any) -> bool:
    return hasattr(value, "is_multigraph")


def numbered_edges(graph: Any) -> Array:
    """[edges, 2], with the nodes numbered in the graph's own order."""
    number = {node: index for index, node in enumerate(graph)}
    return np.array([(number[u], number[v]) for u, v in graph.edges()], np.int32).reshape(-1, 2)


def numeric_attributes(records: Sequence[Mapping[Any, Any]]) -> list[str]:
    """The names, sorted, of the attributes that hold a number or a vector."""
    examples = {name: value for record in records for name, value in record.items()}
    return sorted(
        name for name, value in examples.items() if isinstance(name, str) and _is_numeric(value)
    )


def attribute_table(
    records: Sequence[Mapping[Any, Any]], names: Sequence[str], owner: str
) -> tuple[Array, tuple[str, ...] | None]:
    """A row for each record, and a name for each column. `owner` is "node" or "edge"."""
    if not records or not names:
        return None, None
    blocks, columns = [], []
    for name in names:
        default = 1 if (owner, name) == ("edge", "weight") else None  # as in networkx
        values = [record.get(name, default) for record in records]
        if missing := sum(value is None for value in values):
            raise StructpredError(
                f"{missing} of the graph's {len(values)} {owner}s lack the attribute {name!r}: "
                "fill it in, or choose the attributes with Graph.from_networkx"
            )
        try:
            block = np.array(values, np.float64).reshape(len(values), -1)
        except (TypeError, ValueError):
            raise StructpredError(
                f"the {owner} attribute {name!r} must be numbers, or vectors of one length"
            ) from None
        blocks.append(block)
        width = block.shape[1]
        columns += [name] if width == 1 else [f"{name}[{index}]" for index in range(width)]
    return np.concatenate(blocks, axis=1), tuple(columns)


def _is_numeric(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "biuf"
    except ValueError:
        return False
