"""The settings that the parser has beyond those of every model."""

from typing import Annotated

from pydantic import Field

import structpred as sp

from .text.sources import InputFormat
from .treebank import Conventions


class LanguageSettings(sp.TreeSettings):
    """How the parser reads its data, and what it learns from it.

    Attributes:
        input_format: What the inputs of `predict` hold. With "auto", each file tells.
        tagged: Whether a treebank's innermost brackets are tags. By default, each file tells.
        lemma_separator: What glues a lemma to each word of a treebank, as "-" does in `var-vera`.
        function_tags: Whether to learn and print labels such as `NP-SBJ`.
        score_function_tags: Whether a phrase counts as right only with its function tags.
        drop_labels: Phrases that this training takes out of its training and dev trees.
        binarize: Whether only the right-branching binarization of a tree counts as correct.
        pretraining_epochs: Epochs of Adam before the chosen trainer starts.
        length_cutoff: Scores are given again for sentences of at most this many words.
    """

    input_format: sp.Changeable[InputFormat] = "auto"
    tagged: sp.Changeable[bool | None] = None
    lemma_separator: sp.Changeable[str] = ""
    function_tags: sp.Changeable[bool] = False
    score_function_tags: sp.Changeable[bool] = False
    drop_labels: sp.Changeable[tuple[str, ...]] = ()
    binarize: sp.Changeable[bool] = False
    pretraining_epochs: sp.Changeable[Annotated[int, Field(ge=0)]] = 0
    length_cutoff: sp.Changeable[Annotated[int, Field(ge=1)]] = 15

    def conventions(self) -> Conventions:
        """How to read treebanks."""
        function_tags = self.function_tags or self.score_function_tags
        return Conventions(function_tags, self.lemma_separator, self.tagged)
