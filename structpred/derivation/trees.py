"""The trees that a decoder found, as a loss sees them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from structpred.backend import Array
from structpred_kernels.records import Merges, Pairs, Tally

from .chart import FilledChart
from .search import Search, owners


class NodeGroups(NamedTuple):
    """How the nodes of a derivation lie in the correct groups. Void leaves count for nothing.

    Attributes:
        group: [nodes]: the group that a node mostly belongs to, as in `Search.groups`, or -1.
            A parent takes it from the child that has more of its own group.
        purity: [nodes]: the share of the node's size that is known to be in that group.
        size: [nodes]: the summed size of its leaves.
    """

    group: Array
    purity: Array
    size: Array


@dataclass(frozen=True)
class Derivation:
    """One tree for each input of a batch, and in training the pairs scored on the way.

    A *merge* is an inner node of a tree. A *pair* is two regions that touched at some step,
    whether or not they were merged. Arrays are on the search's device.

    Attributes:
        merges: `children` [merges, 2], `scores` [merges] and `vectors` [nodes, width]. The score
            is minus infinity where two components of a graph are joined.
        pairs: `children` [pairs, 2], and `node` [pairs]: the node that a pair became, or -1.
        pair_of_edge: [edges]: the first pair that lies across each edge. With a decoder that
            `pools_regions`, that is the pair of the edge's two leaves.
        search: The search that these trees answer.
        chart: From a chart search in prediction, the subtrees that lost as well.
    """

    merges: Merges
    pairs: Pairs
    pair_of_edge: Array
    search: Search
    chart: FilledChart | None = None

    @cached_property
    def merge_scores(self) -> Array:
        """[merges]: each merge's score, with 0 where components are joined."""
        return self.search.backend.xp.where(self.is_join, 0, self.merges.scores)

    @cached_property
    def tree_scores(self) -> Array:
        """[trees]: the sum of each tree's merge scores."""
        return self.search.sum_by_tree(self.merge_scores)

    @cached_property
    def is_join(self) -> Array:
        """[merges]: whether a merge joins two components, which the network does not score."""
        return self.merges.scores == -float("inf")

    @property
    def wrong(self) -> Array:
        """[merges]: 1 where a merge is in no correct tree, and otherwise 0."""
        return self.merges.wrong

    @cached_property
    def pair_scores(self) -> Array:
        """[pairs]: each pair's score."""
        return self.pairs.hidden @ self.search.network.score

    @cached_property
    def tree_of_pair(self) -> Array:
        """[pairs]: the input that each pair belongs to."""
        return owners(self.search.backend, self.pairs.offsets, len(self.pairs.node))

    @cached_property
    def node_groups(self) -> NodeGroups:
        """The correct group that each node mostly belongs to, and how purely."""
        tally = self._tally
        purity = tally.major_size / self.search.backend.xp.maximum(tally.size, 1e-30)
        return NodeGroups(tally.major, purity, tally.size)

    def label_targets(self) -> tuple[Array, Array]:
        """What the classifier should say of each merge (Equation 12).

        Returns:
            [merges] each: the number of its class, or -1 if that is unknown, and its weight.
        """
        search, reference = self.search, self.search._correct
        merges = slice(search.batch.n_leaves, None)
        tally = Tally(*(values[merges] for values in self._tally))
        weights = (tally.count > 0) & ~self.is_join
        if reference.grouped:
            return reference.labels.take(tally.major), weights * self.node_groups.purity[merges]
        whole = tally.count == reference.hierarchy.count.take(tally.cover)
        labels, empty = reference.labels.take(tally.cover), reference.empty[search.tree_of_merge]
        return search.backend.xp.where(whole, labels, empty), weights

    @cached_property
    def _tally(self) -> Tally:
        backend, batch = self.search.backend, self.search.batch
        children = self.merges.children
        return self.search._correct.tally(backend, batch.leaf_offsets, batch.sizes, children)
