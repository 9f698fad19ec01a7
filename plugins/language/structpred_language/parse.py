"""The prediction for a sentence, and the correct trees of a treebank's tree."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

import structpred as sp

from . import drawing
from .brackets import ROOT, Bracketing, Phrase
from .sentences import Sentence, Span

_CHAIN = " "  # joins the labels of a unary chain, outermost first; no label holds a space


@dataclass(eq=False, repr=False)
class Parse(sp.Tree):
    """A sentence's binary tree. Its nodes with the label "" are no phrases, and are not shown."""

    sentence: Sentence = field(kw_only=True)

    @classmethod
    def empty(cls, sentence: Sentence) -> Self:
        """The parse of a line without words."""
        scores, names = np.empty(0, np.float32), np.empty(0, object)
        children, vectors = np.empty((0, 2), np.int32), scores.reshape(0, 0)
        return cls(children, scores, vectors, names, names, sentence=sentence)

    @property
    def words(self) -> list[str]:
        return self.sentence.words

    @property
    def offsets(self) -> list[Span]:
        """Each word's first character in the input, and the character after its last."""
        return self.sentence.offsets

    def bracketing(self, binary: bool = False) -> Bracketing:
        """The words, tags and phrases. With `binary`, a part of an NP shows as @NP."""
        assert self.labels is not None
        count, labels, merges = len(self.words), self.labels.tolist(), self.children.tolist()
        starts, ends = list(range(count)), list(range(1, count + 1))
        for left, right in merges:
            starts.append(starts[left])
            ends.append(ends[right])
        if binary and merges:
            labels[-1] = labels[-1] or f"@{ROOT}"
            for node in reversed(range(count, len(labels))):
                part = "@" + labels[node].split(_CHAIN)[-1].removeprefix("@")
                for child in merges[node - count]:
                    labels[child] = labels[child] or (part if child >= count else "")
        # Among nodes that start together, parents have the higher numbers and must come first.
        nodes = [node for node in reversed(range(len(labels))) if labels[node]]
        nodes.sort(key=starts.__getitem__)
        phrases = [(starts[n], ends[n], label) for n in nodes for label in labels[n].split(_CHAIN)]
        return Bracketing(self.words, self._tag_list(), phrases)

    def _tag_list(self) -> list[str]:
        return [""] * len(self.words) if self.tags is None else self.tags.tolist()

    def to_nltk(self, binary: bool = False) -> Any:
        """An `nltk.Tree` under a TOP node."""
        from nltk import Tree

        path = [Tree(ROOT, [])]
        for depth, (start, _, label), is_tag in self.bracketing(binary).walk():
            word = self.words[start]
            path[depth:] = [Tree(label, [word] if is_tag else []) if label else word]
            path[depth - 1].append(path[depth])
        return path[0]

    def to_json(self) -> str:
        """One line. Phrases are a flat list, since JSON readers refuse deep nesting."""
        tree, offsets = self.bracketing(), self.offsets
        phrases = [
            {
                "label": label,
                "start": start,
                "end": end,
                "offsets": (offsets[start][0], offsets[end - 1][1]),
            }
            for start, end, label in tree.phrases
        ]
        return json.dumps(
            {
                "text": self.sentence.text,
                "words": tree.words,
                "tags": [tag or None for tag in tree.tags],
                "offsets": offsets,
                "phrases": phrases,
                "bracket": str(tree),
            }
        )

    def to_binary(self) -> str:
        return str(self.bracketing(binary=True))

    def to_pretty(self) -> str:
        return drawing.indented(self.bracketing())

    def to_svg(self) -> str:
        return drawing.svg(self.bracketing())

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __str__(self) -> str:
        return str(self.bracketing())

    def __repr__(self) -> str:
        return f"<Parse {self}>"


def correct_trees(tree: Bracketing, binarize: bool = False) -> sp.CorrectTrees:
    """Every binary refinement of the tree, or with `binarize` only the right-branching one."""
    labels: dict[Span, str] = {}
    for start, end, label in tree.phrases:
        above = labels.get((start, end))
        labels[start, end] = f"{above}{_CHAIN}{label}" if above else label
    if binarize:
        path: list[Phrase] = [(0, len(tree.words), ROOT)]
        for depth, node, _ in tree.walk():
            path[depth:] = [node]
            labels.setdefault((node[0], path[depth - 1][1]), "")
    tags = tree.tags if any(tree.tags) else None
    return sp.CorrectTrees.from_spans(len(tree.words), labels, labels.values(), tags)
