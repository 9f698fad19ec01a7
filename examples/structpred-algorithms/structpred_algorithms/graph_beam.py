"""Beam search over the merges of a graph."""

import heapq
from typing import NamedTuple

from pydantic import Field

import structpred as sp
from structpred.decoders import Subtrees

Pair = tuple[int, int]


class Hypothesis(NamedTuple):
    """A partly merged input."""

    total: float
    merges: tuple[int, ...]
    pairs: list[Pair]  # of regions that touch, the lower number first

    def after(self, pair: Pair, node: int, total: float) -> "Hypothesis":
        kept = [(a, b) for a, b in self.pairs if a not in pair and b not in pair]
        around = {end for a, b in self.pairs if a in pair or b in pair for end in (a, b)}
        new = [(neighbor, node) for neighbor in sorted(around - set(pair))]
        return Hypothesis(total, (*self.merges, node), kept + new)


class GraphBeam(sp.Decoder):
    """Keeps each input's `k` best forests after every merge. With `k=1` it is `Greedy`."""

    k: sp.Changeable[int] = Field(default=4, ge=1)

    def choose(self, subtrees: Subtrees, cost: float) -> list[int]:
        beams = [[Hypothesis(0.0, (), [])] for _ in range(subtrees.n_trees)]
        for a, b in subtrees.edges.tolist():
            beams[subtrees.tree_of(a)][0].pairs.append((a, b))
        gains: dict[Pair, float] = {}
        nodes: dict[Pair, int] = {}  # hypotheses share the subtrees that they both have
        while unfinished := [beam for beam in beams if beam[0].pairs]:
            new = list(
                {p: 0 for beam in unfinished for h in beam for p in h.pairs if p not in gains}
            )
            values = subtrees.score(new) + cost * subtrees.is_wrong(new)
            gains.update(zip(new, values.tolist(), strict=True))

            steps = [self.best_steps(beam, gains, nodes) for beam in unfinished]
            new = list({pair: 0 for best in steps for _, _, pair in best if pair not in nodes})
            nodes.update(zip(new, subtrees.merge(new).tolist(), strict=True))
            for beam, best in zip(unfinished, steps, strict=True):
                beam[:] = [h.after(pair, nodes[pair], total) for total, h, pair in best]
        return [node for beam in beams for node in beam[0].merges]

    def best_steps(
        self, beam: list[Hypothesis], gains: dict[Pair, float], nodes: dict[Pair, int]
    ) -> list[tuple[float, Hypothesis, Pair]]:
        """The `k` best next merges. Those that reach one forest in another order count once."""
        steps = {}
        for hypothesis in beam:
            for pair in heapq.nlargest(self.k, hypothesis.pairs, key=gains.__getitem__):
                forest = frozenset([*hypothesis.merges, nodes.get(pair, pair)])
                steps.setdefault(forest, (hypothesis.total + gains[pair], hypothesis, pair))
        return heapq.nlargest(self.k, steps.values(), key=lambda step: step[0])
