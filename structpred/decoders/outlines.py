"""Which edges lie between two regions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred.backend import Array, namespace


def grown(table: Array, used: int, rows: Array) -> Array:
    """`table` with `rows` after its first `used`, in room that doubles as it runs out."""
    end = used + len(rows)
    if end > len(table):
        larger = namespace(table).empty((2 * end, *table.shape[1:]), table.dtype)
        larger[:used] = table[:used]
        table = larger
    table[used:end] = rows
    return table


class Outlines:
    """For each region, the edges that lead out of it. Regions are numbered as they are added."""

    def __init__(self, edges: NDArray[Any], leaves: int) -> None:
        self._stride = max(len(edges), 1)
        # One sorted list of `region * stride + edge`, so that one search serves all regions.
        self._keys = np.sort((edges * self._stride + np.arange(len(edges))[:, None]).ravel())
        self._starts = np.searchsorted(self._keys, np.arange(leaves + 1) * self._stride)
        self._regions = leaves

    def shared(self, pairs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Every edge between the two regions of a pair: the pair's place, and the edge."""
        lengths = self._starts[pairs + 1] - self._starts[pairs]
        shorter, longer = np.where(lengths[:, :1] <= lengths[:, 1:], pairs, pairs[:, ::-1]).T
        owner, edge = self.listed(shorter)
        keys, wanted = (
            self._keys[: self._starts[self._regions]],
            longer[owner] * self._stride + edge,
        )
        found = keys.take(np.searchsorted(keys, wanted), mode="clip") == wanted
        return owner[found], edge[found]

    def add_unions(self, pairs: NDArray[Any]) -> None:
        """Adds the union of each pair, whose outline is the edges that only one side has."""
        side, edge = self.listed(pairs.ravel())
        first, used = self._regions, self._starts[self._regions]
        keys, copies = np.unique((first + side // 2) * self._stride + edge, return_counts=True)
        keys, self._regions = keys[copies == 1], first + len(pairs)
        ends = np.searchsorted(keys, np.arange(first + 1, self._regions + 1) * self._stride)
        self._keys = grown(self._keys, used, keys)
        self._starts = grown(self._starts, first + 1, used + ends)

    def listed(self, regions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Every edge out of each region: the region's place, and the edge."""
        starts = self._starts[regions]
        lengths = self._starts[regions + 1] - starts
        owner = np.repeat(np.arange(len(regions)), lengths)
        places = np.arange(len(owner)) + (starts - (np.cumsum(lengths) - lengths))[owner]
        return owner, self._keys[places] % self._stride
