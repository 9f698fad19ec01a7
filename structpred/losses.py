"""What training minimizes. Each loss is a sum over the trees of a batch."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from .backend import Array
from .decoders import Decoder
from .derivation import HELD, Derivation, Search
from .derivation.search import sum_runs
from .errors import StructpredError
from .layers import sigmoid
from .registry.settings import Component

__all__ = ["Loss", "MergeLoss", "StructuredMargin", "Term"]


@dataclass(frozen=True)
class Term:
    """The part of a loss that depends on the scores of one derivation.

    Give its derivative by merge, by pair or both; the core backpropagates it.

    Attributes:
        derivation: The trees, from `decoder.decode`.
        value: Its share of the loss, summed over the batch. Leave it as the scalar that `sum()`
            gives, since `float()` makes the host wait for a GPU.
        d_pair_scores: [pairs]: the derivative of the loss by `derivation.pair_scores`.
        d_merge_scores: [merges]: the derivative of the loss by `derivation.merge_scores`.
        learns_labels: Whether the classifier learns the labels of these trees' merges.
    """

    derivation: Derivation
    value: Array = 0.0
    d_pair_scores: Array = None
    d_merge_scores: Array = None
    learns_labels: bool = True

    def __post_init__(self) -> None:
        counts = {"pair": len(self.derivation.pairs.node), "merge": len(self.derivation.wrong)}
        for kind, given in (("pair", self.d_pair_scores), ("merge", self.d_merge_scores)):
            if given is not None and getattr(given, "shape", None) != (counts[kind],):
                found = list(given.shape) if hasattr(given, "shape") else type(given).__name__
                raise StructpredError(
                    f"a loss's d_{kind}_scores must be an array of shape [{counts[kind]}], not "
                    f"{found}: d_pair_scores has a value for each of the {counts['pair']} pairs, "
                    f"and d_merge_scores for each of the {counts['merge']} merges"
                )


class Loss(Component):
    """What training minimizes. A subclass defines `terms`, and its fields are its settings.

    The core adds the cross-entropy of labels and tags.

    Attributes:
        needs_all_pairs: Whether it needs the pairs that were not merged. A chart has none.
        gives_probabilities: Whether the logistic function of a trained score is the chance that
            both sides lie in one group. Trees then hold that chance, and `threshold` can cut them.
    """

    kind: ClassVar[str] = "loss"
    needs_all_pairs: ClassVar[bool] = False
    gives_probabilities: ClassVar[bool] = False

    @abstractmethod
    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        """Works out the loss of a batch.

        Args:
            decoder: The model's decoder. Call `decoder.decode(search, cost)` as often as needed.
            search: The batch, with its correct trees. Compute with `search.backend.xp`.

        Returns:
            A term for each derivation that the loss depends on, or that should learn labels.
        """


class StructuredMargin(Loss):
    """A correct tree must outscore every other by `kappa` for each wrong merge (Equation 5).

    Labels are learned on the correct tree and on the margin's violator, so that the classifier
    sees wrong merges too. The violator's label loss jumps whenever that tree changes, and rises
    as it gets better. No line search can descend that, so under L-BFGS it is left out.

    Attributes:
        kappa: The margin for each wrong merge.
    """

    kappa: Annotated[float, Field(gt=0)] = 1.0

    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        violator, correct = decoder.decode(search, self.kappa), decoder.decode(search, HELD)
        margins = self.kappa * (violator.wrong - correct.wrong)
        excess = search.sum_by_tree(violator.merge_scores - correct.merge_scores + margins)
        violated = (excess > 0).astype("float32")
        slopes = violated.take(search.tree_of_merge)
        return [
            Term(
                violator,
                (excess * violated).sum(),
                d_merge_scores=slopes,
                learns_labels=not search.line_search,
            ),
            Term(correct, d_merge_scores=-slopes),
        ]


class MergeLoss(Loss):
    """A logistic loss on every pair scored along the model's own merges.

    Where both sides mostly belong to one lowest group, the target is the chance that a point from
    each lies in it. Sides whose groups share only a higher node below the root get up to half of
    that, so they merge next. A tree weighs as much as it has leaves, however many pairs it has.

    Attributes:
        size_power: Within a tree, a pair weighs as the size of its smaller side to this power.
    """

    needs_all_pairs: ClassVar[bool] = True
    gives_probabilities: ClassVar[bool] = True

    size_power: Annotated[float, Field(ge=0)] = 0.5

    def terms(self, decoder: Decoder, search: Search) -> list[Term]:
        derivation = decoder.decode(search)
        groups, purity, sizes = (
            values.take(derivation.pairs.children) for values in derivation.node_groups
        )
        targets = _relatedness(search, groups) * purity[:, 0] * purity[:, 1]
        weights = self._weights(derivation, search.backend.xp.minimum(sizes[:, 0], sizes[:, 1]))
        scores = derivation.pair_scores
        value = (weights * (search.backend.xp.logaddexp(0, scores) - targets * scores)).sum()
        return [Term(derivation, value, d_pair_scores=weights * (sigmoid(scores) - targets))]

    def _weights(self, derivation: Derivation, smaller: Array) -> Array:
        backend, offsets = derivation.search.backend, derivation.search.batch.leaf_offsets
        weights = smaller**self.size_power if self.size_power else smaller > 0
        totals = backend.xp.maximum(sum_runs(backend, derivation.pairs.offsets, weights), 1e-30)
        return weights * ((offsets[1:] - offsets[:-1]) / totals).take(derivation.tree_of_pair)


def _relatedness(search: Search, groups: Array) -> Array:
    """1 for each two `groups` that are one; otherwise up to a half, by their ancestor's depth."""
    backend, reference = search.backend, search.reference
    assert reference is not None
    ancestor = backend.ints(len(groups))
    backend.kernels.common_ancestors(reference.hierarchy.parent, groups, ancestor)
    return backend.xp.where(
        groups[:, 0] == groups[:, 1], 1, 0.5 * reference.relative_depth.take(ancestor)
    )
