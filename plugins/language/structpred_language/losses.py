"""The paper's loss for sentences."""

import structpred as sp
from structpred.derivation import Search
from structpred.losses import Term


class CorrectTreeMargin(sp.StructuredMargin):
    """The structured margin, with labels learned on the correct tree alone (Equation 12).

    A label loss on the margin's violator jumps whenever that tree changes, and rises as it gets
    better. No line search can descend that, so L-BFGS needs this form.
    """

    def terms(self, decoder: sp.Decoder, search: Search) -> list[Term]:
        violator, correct = super().terms(decoder, search)
        violator.derivation.merges.scores[...] = -float("inf")  # such merges get no label
        return [violator, correct]
