"""The paper's loss for sentences."""

from dataclasses import replace

import structpred as sp
from structpred.derivation import Search
from structpred.losses import Term


class CorrectTreeMargin(sp.StructuredMargin):
    """The structured margin, with labels learned on the correct tree alone under any trainer.

    That is the paper's Equation 12, and what `margin` itself does under L-BFGS.
    """

    def terms(self, decoder: sp.Decoder, search: Search) -> list[Term]:
        violator, correct = super().terms(decoder, search)
        return [replace(violator, learns_labels=False), correct]
