"""Finding one graph's edges by their ends and by their scores.

The graph owns the edges from `begin` to `end`, and the same part of each table.
"""

from typing import Any

import numpy as np

from ..jit import helper
from ..records import Links

NO_KEY = -(2**63)
_LOW = 2**31 - 1


@helper
def _bucket(a: int, b: int, begin: int, end: int) -> int:
    mixed = ((min(a, b) * 40503 + max(a, b)) * 2654435761) & 0xFFFFFFFF
    return begin + ((mixed * (end - begin)) >> 32)


@helper
def insert(links: Links, edge: int, begin: int, end: int) -> None:
    bucket = _bucket(links.end[2 * edge], links.end[2 * edge + 1], begin, end)
    links.collision[edge], links.bucket[bucket] = links.bucket[bucket], edge


@helper
def remove(links: Links, edge: int, begin: int, end: int) -> None:
    bucket = _bucket(links.end[2 * edge], links.end[2 * edge + 1], begin, end)
    table, place = links.bucket, bucket
    while table[place] != edge:
        table, place = links.collision, table[place]
    table[place] = links.collision[edge]


@helper
def find(links: Links, a: int, b: int, begin: int, end: int) -> int:
    edge: int = links.bucket[_bucket(a, b, begin, end)]
    while edge >= 0:
        u, v = links.end[2 * edge], links.end[2 * edge + 1]
        if min(u, v) == min(a, b) and max(u, v) == max(a, b):
            break
        edge = links.collision[edge]
    return edge


@helper
def key_of(score: Any, edge: int) -> Any:
    """An integer that sorts as the score does, with ties to the earlier edge."""
    bits = np.int64(np.float32(score).view(np.int32))
    return ((bits ^ _LOW if bits < 0 else bits) << 32) | (_LOW - edge)


@helper
def rank(links: Links, edge: int, key: Any, begin: int, end: int) -> None:
    heap = links.heap[2 * begin :]
    place = (end - begin) + (edge - begin)
    while place >= 1 and heap[place] != key:
        heap[place] = key
        key = max(key, heap[place ^ 1])
        place >>= 1


@helper
def best(links: Links, begin: int, end: int) -> int:
    """The edge with the highest key, or -1."""
    if begin == end or links.heap[2 * begin + 1] == NO_KEY:
        return -1
    edge: int = _LOW - (links.heap[2 * begin + 1] & _LOW)
    return edge
