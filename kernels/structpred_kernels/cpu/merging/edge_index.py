"""Finding edges by their ends and by their scores."""

from typing import Any

import numpy as np

from ...jit import helper, subroutine, unsigned
from ...records import Ints
from .state import Links

NO_KEY = -(2**63)
_LOW = 2**31 - 1


@helper
def _find_or_add(table: Ints, end: Ints, a: Any, b: Any, edge: Any) -> Any:
    low, high, mask = min(a, b), max(a, b), len(table) - 2
    place = ((low * 0x5851F42D4C957F2D + high) * 0x2545F4914F6CDD1D) >> 32
    while True:
        place &= mask
        found = table[unsigned(place)]
        if found < 0:
            table[unsigned(place)] = edge
            table[unsigned(mask + 1)] += 1
            return found
        u, v = end[unsigned(2 * found)], end[unsigned(2 * found + 1)]
        if (min(u, v) == low) & (max(u, v) == high):
            return found
        place += 1


@helper
def find_or_add(links: Links, a: Any, b: Any, edge: Any) -> Any:
    """The edge between two slots. If there is none it gives -1, and enters `edge` as that edge.

    Nothing is ever removed: the entry of an edge that has moved or gone no longer matches.
    """
    return _find_or_add(links.table, links.end, np.int64(a), np.int64(b), edge)


@subroutine
def fill_table(table: Ints, end: Ints) -> None:
    for place in range(len(table)):
        table[place] = -1
    table[-1] = 0
    for edge in range(len(end) // 2):
        if end[2 * edge] >= 0:
            _find_or_add(table, end, np.int64(end[2 * edge]), np.int64(end[2 * edge + 1]), edge)


@helper
def make_room(links: Links, entries: Any) -> None:
    """Keeps the table at most half full, with so many more entries."""
    if 2 * (links.table[-1] + entries) > len(links.table):
        fill_table(links.table, links.end)


@helper
def key_of(score: Any, edge: Any) -> Any:
    """An integer that sorts as the score does, with ties to the earlier edge."""
    bits = np.int64(np.float32(score).view(np.int32))
    return ((bits ^ _LOW if bits < 0 else bits) << 32) | (_LOW - np.int64(edge))


@helper
def rank(links: Links, edge: Any, key: Any) -> None:
    heap, place = links.heap, len(links.score) + np.int64(edge)
    while place >= 1 and heap[unsigned(place)] != key:
        heap[unsigned(place)] = key
        key = max(key, heap[unsigned(place ^ 1)])
        place >>= 1


@helper
def rank_all(links: Links) -> None:
    """Builds the tournament over the keys at its leaves."""
    heap = links.heap
    for place in range(len(links.score) - 1, 0, -1):
        heap[unsigned(place)] = max(heap[unsigned(2 * place)], heap[unsigned(2 * place + 1)])


@helper
def best(links: Links) -> Any:
    """The edge with the highest key, or -1."""
    if len(links.heap) == 0 or links.heap[1] == NO_KEY:
        return -1
    return _LOW - (links.heap[1] & _LOW)
