"""What every decoder provides."""

from abc import abstractmethod
from typing import ClassVar

from structpred.backend import Array
from structpred.derivation import Derivation, Search
from structpred.registry.settings import Component


class Decoder(Component):
    kind: ClassVar[str] = "decoder"
    needs_chain: ClassVar[bool] = False
    # Whether it takes one merge at a time, tracking regions and recording every pair it scores.
    pools_regions: ClassVar[bool] = False

    @abstractmethod
    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        """The best trees when `cost` is added for each wrong merge.

        A cost of 0 predicts, a positive one finds a margin's worst violator, and `HELD` finds
        the best correct tree.
        """

    def vectors_needed(self, leaves: Array, edges: Array) -> Array:
        """The working memory for inputs of these sizes. It refuses those that are too large."""
        return 8 * leaves + 2 * edges
