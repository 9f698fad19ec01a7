"""What every decoder provides."""

from typing import ClassVar

from numpy.typing import ArrayLike

from structpred.backend import Array
from structpred.derivation import Derivation, Search
from structpred.errors import StructpredError
from structpred.registry.settings import Component

from .pool import NodePool
from .replay import derive
from .subtrees import Subtrees


class Decoder(Component):
    """A search for the best tree. A subclass defines `choose`, and its fields are its settings.

    The core turns the chosen merges into all that prediction and training need, so a decoder
    trains with any loss, on either device.

    Attributes:
        needs_chain: Whether it takes chains alone.
        pools_regions: Whether it merges regions one at a time, as `choose` does. Only a chart,
            which overrides `decode`, does not. It then has no `geometry` or `carry`, and no
            pairs but its merges.
    """

    kind: ClassVar[str] = "decoder"
    needs_chain: ClassVar[bool] = False
    pools_regions: ClassVar[bool] = True

    def choose(self, subtrees: Subtrees, cost: float) -> ArrayLike:
        """Chooses the merges of every input of a batch.

        Args:
            subtrees: The calls that score candidates and merge them.
            cost: What to add to the score of each wrong merge, as for `decode`.

        Returns:
            The numbers that `subtrees.merge` gave for the merges to keep, in the order of merging.
            Inputs may come in any order, or mixed. No two regions that touch may be left apart;
            the core joins those that do not touch.
        """
        raise NotImplementedError(f"the decoder {type(self).__name__} must define choose")

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        """Finds a tree for each input. The built-in decoders override this with their kernels.

        Args:
            search: The batch and its network.
            cost: What is added to the score of each wrong merge. 0 predicts, a positive cost
                finds the tree that most violates a margin, and `HELD` the best correct tree.

        Returns:
            The trees, whose scores do not include the cost.
        """
        pool = NodePool(search)
        chosen = self.choose(Subtrees(pool), cost)
        if chosen is None:
            raise StructpredError(f"{type(self).__name__}.choose must return the merges to keep")
        return derive(pool, chosen)

    def vectors_needed(self, leaves: Array, edges: Array) -> Array:
        """Estimates the working memory, by which the core sizes its batches.

        Args:
            leaves: [inputs]: the number of leaves of each input.
            edges: [inputs]: the number of edges.

        Returns:
            [inputs]: the number of node vectors' worth of memory that each takes.

        Raises:
            StructpredError: An override may refuse an input that is too large.
        """
        return 8 * leaves + 2 * edges
