"""The sentences and phrases whose vectors are nearest to a query's (the paper's section 6.5)."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .parse import Parse


class Neighbor(NamedTuple):
    """A sentence or phrase, with the cosine between its vector and the query's."""

    similarity: float
    label: str
    text: str


class Nearest:
    """The best `count` neighbors of all that it is offered, each text once."""

    def __init__(self, count: int) -> None:
        self.count, self.floor = count, -np.inf
        self._by_text: dict[str, Neighbor] = {}

    def offer(self, neighbor: Neighbor) -> None:
        """Keeps `neighbor` if it is among the best so far."""
        self._by_text[neighbor.text] = max(neighbor, self._by_text.get(neighbor.text, neighbor))
        if len(self._by_text) > 2 * self.count:
            best = self.best()
            self._by_text, self.floor = {kept.text: kept for kept in best}, best[-1].similarity

    def best(self) -> list[Neighbor]:
        """The nearest first."""
        return heapq.nlargest(self.count, self._by_text.values())


def nearest(query: Parse, parses: Iterable[Parse], count: int) -> dict[str, list[Neighbor]]:
    """The `count` whole sentences of `parses` nearest to `query`, and as many phrases."""
    sentences, phrases = Nearest(count), Nearest(count)
    direction = query.vectors[-1] / np.linalg.norm(query.vectors[-1])
    for parse in parses:
        assert parse.labels is not None
        similarity = parse.vectors @ direction / np.linalg.norm(parse.vectors, axis=1)
        root, spans = len(similarity) - 1, parse.spans()
        candidates = (parse.labels[:root] != "") & (similarity[:root] > phrases.floor)
        for node in [*np.flatnonzero(candidates), root]:
            text = " ".join(parse.words[slice(*spans[node])])
            neighbor = Neighbor(float(similarity[node]), parse.labels[node], text)
            (sentences if node == root else phrases).offer(neighbor)
    return {"sentences": sentences.best(), "phrases": phrases.best()}


def report(found: dict[str, list[Neighbor]]) -> str:
    """What `nearest` has `found`, as a table for each kind."""
    return "\n".join(
        "".join([f"{kind}\n", *(f"{n.similarity:.3f}\t{n.label}\t{n.text}\n" for n in neighbors)])
        for kind, neighbors in found.items()
    )
