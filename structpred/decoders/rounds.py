"""Merging all the mutually best pairs at once, in graphs of any size."""

from typing import Annotated

from pydantic import Field

from structpred.derivation import Derivation, Search
from structpred.registry.settings import Changeable

from .contraction import merge_in_rounds
from .greedy import Greedy


class Rounds(Greedy):
    """Merges, round after round, all pairs that are each other's best and score above `floor`.

    Each graph is handed over to `Greedy` once a round merges too few of its own regions, so its
    tree does not depend on the rest of the batch. Training and chains use `Greedy` throughout.

    Attributes:
        floor: The lowest raw score that a round merges. Under `MergeLoss`, 0 is an even chance.
        least_share: The share of a graph's regions that a round must merge to be followed by
            another.
    """

    floor: Changeable[float] = 0.0
    least_share: Changeable[Annotated[float, Field(gt=0, le=1)]] = 0.005

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        if search.recording or search.reference is not None or search.batch.is_chain:
            return super().decode(search, cost)
        every = search.backend.xp.ones(search.batch.n_trees, bool)
        return merge_in_rounds(search, every, self.floor, self.least_share, super().decode)
