"""The calls with which a decoder scores and merges regions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structpred.errors import StructpredError

from .pool import NodePool


class Subtrees:
    """The leaves of a batch, and every subtree that a decoder has built on them.

    Each has a number: the leaves come first, through the batch, and `merge` hands out the next
    ones. A merge leaves its children as they are, so a search may try one in several ways.

    A pair is two subtrees with no leaf in common, in either order: a chain keeps its order, and a
    graph takes the one that scores higher. The calls take and give NumPy arrays on any device.
    Each has a fixed cost, so pass many pairs at once, from all inputs of the batch.

    The core makes this object around its own `pool`, and hands it to `Decoder.choose`.

    Attributes:
        n_trees: The number of inputs.
        n_leaves: The number of leaves in all of them.
        edges: [edges, 2]: the pairs of leaves that touch.
    """

    def __init__(self, pool: NodePool) -> None:
        self.n_trees: int = pool.search.batch.n_trees
        self.n_leaves: int = pool.search.batch.n_leaves
        self.edges: NDArray[np.int64] = pool.edges.copy()
        self._pool = pool

    def __len__(self) -> int:
        return len(self._pool)

    def tree_of(self, nodes: ArrayLike) -> NDArray[np.int64]:
        """The number of the input that each of `nodes` belongs to, in the same shape."""
        return self._pool.nodes["tree"][self._pool.known(nodes)]

    def score(self, pairs: ArrayLike) -> NDArray[np.float64]:
        """Scores candidates.

        Args:
            pairs: [pairs, 2]: numbers of subtrees.

        Returns:
            [pairs]: the score that each merge would have, or minus infinity if the two do not
            touch.
        """
        return self._pool.in_best_order(self._checked(pairs)).scores.astype(np.float64)

    def is_wrong(self, pairs: ArrayLike) -> NDArray[np.bool_]:
        """Tells right merges from wrong ones.

        Args:
            pairs: [pairs, 2]: numbers of subtrees.

        Returns:
            [pairs]: whether the merged subtree would be in no correct tree. It is False
            throughout in prediction, which has no correct trees.
        """
        return self._pool.is_wrong(self._checked(pairs))

    def merge(self, pairs: ArrayLike) -> NDArray[np.int64]:
        """Builds subtrees.

        Args:
            pairs: [pairs, 2]: numbers of subtrees that touch.

        Returns:
            [pairs]: the number of each new subtree.
        """
        scored = self._pool.in_best_order(self._checked(pairs))
        if not scored.boundary.all():
            a, b = scored.pairs[scored.boundary.argmin()]
            raise StructpredError(f"a decoder merged subtrees {a} and {b}, which do not touch")
        return self._pool.add(scored)

    def _checked(self, pairs: ArrayLike) -> NDArray[np.int64]:
        numbers = self._pool.known(pairs)
        if numbers.size and numbers.shape[1:] != (2,):
            raise StructpredError(f"pairs must be of shape [pairs, 2], not {list(numbers.shape)}")
        numbers = numbers.reshape(-1, 2)
        if (same := numbers[:, 0] == numbers[:, 1]).any():
            raise StructpredError(f"a decoder paired subtree {numbers[same][0, 0]} with itself")
        return numbers
