"""The prediction for a sentence, and the correct trees of a treebank's tree."""

import json
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

import structpred as sp

from . import drawing
from .brackets import ROOT, Bracketing, Phrase, leaves
from .confidence import Rater, Rating
from .sentences import Sentence, Span

_CHAIN = " "  # joins the labels of a unary chain, outermost first; no label holds a space
_DIGITS = 4  # of the confidences and scores in JSON


class Constituent(NamedTuple):
    """A phrase of a parse.

    Attributes:
        label: Such as "NP".
        start: The number of its first word, from 0.
        end: The number of the word after its last.
        offsets: Its first character in the input, and the character after its last.
        text: The phrase as it was written.
        confidence: The probability that a treebank would have this phrase, with this label.
    """

    label: str
    start: int
    end: int
    offsets: Span
    text: str
    confidence: float


class Alternative(NamedTuple):
    """One of a sentence's best trees.

    Attributes:
        tree: Its words, tags and phrases.
        score: An estimate of its log-odds against the best tree, whose own score is 0.
    """

    tree: Bracketing
    score: float

    @property
    def bracket(self) -> str:
        """The tree on one line."""
        return str(self.tree)


@dataclass(eq=False, repr=False)
class Parse(sp.Tree):
    """A sentence's tree. `str` gives its brackets on one line.

    The arrays of `Tree` describe the binary tree that the network built. Its nodes with the label
    "" are no phrases, and are not shown. A label such as "S VP" is a unary chain.

    Attributes:
        sentence: What was parsed.
        rater: Works out the confidences, when they are first read.
        alternatives: With the setting `best`, that many `Alternative`s. The first is this tree.
    """

    sentence: Sentence = field(kw_only=True)
    rater: Rater | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, sentence: Sentence, tree: sp.Tree) -> Self:
        """The parse that the network's `tree` stands for, with any tags given in `sentence`."""
        parse = cls.like(tree, sentence=sentence)
        if sentence.tags:
            both = zip(sentence.tags, parse._tag_list(), strict=True)
            parse.tags = np.array([given or own for given, own in both], object)
        if tree.alternatives:
            words, tags = sentence.words, parse._tag_list()
            ranked: Any = [
                Alternative(Bracketing(words, tags, _unchained(spans)), score)
                for spans, score in tree.alternatives
            ]
            parse.alternatives = ranked
        return parse

    @classmethod
    def empty(cls, sentence: Sentence) -> Self:
        """The parse of a `sentence` without words."""
        scores, names = np.empty(0, np.float32), np.empty(0, object)
        children, vectors = np.empty((0, 2), np.int32), scores.reshape(0, 0)
        return cls(children, scores, vectors, names, names, sentence=sentence)

    @property
    def words(self) -> list[str]:
        """The sentence's words."""
        return self.sentence.words

    @property
    def offsets(self) -> list[Span]:
        """Each word's first character in the input, and the character after its last."""
        return self.sentence.offsets

    @property
    def confidence(self) -> float:
        """The probability that a treebank would have just these phrases for the sentence."""
        return self._rated[1].sentence

    @property
    def phrases(self) -> list[Constituent]:
        """The phrases with their confidences, parents first and from left to right."""
        (tree, rating), offsets = self._rated, self.offsets
        text, base = self.sentence.text, self.sentence.start
        found = []
        for (start, end, label), confidence in zip(tree.phrases, rating.phrases, strict=True):
            first, last = offsets[start][0], offsets[end - 1][1]
            written = text[first - base : last - base]
            found.append(Constituent(label, start, end, (first, last), written, confidence))
        return found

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

    def to_nltk(self, binary: bool = False) -> Any:
        """An `nltk.Tree` under a TOP node. With `binary`, the tree that the network built."""
        from nltk import Tree

        path = [Tree(ROOT, [])]
        for depth, (start, _, label), is_tag in self.bracketing(binary).walk():
            word = self.words[start]
            path[depth:] = [Tree(label, [word] if is_tag else []) if label else word]
            path[depth - 1].append(path[depth])
        return path[0]

    def to_json(self) -> str:
        """One line. Phrases are a flat list, since JSON readers refuse deep nesting."""
        (tree, rating), offsets = self._rated, self.offsets
        phrases = [
            {
                "label": label,
                "start": start,
                "end": end,
                "offsets": (offsets[start][0], offsets[end - 1][1]),
                "confidence": round(confidence, _DIGITS),
            }
            for (start, end, label), confidence in zip(tree.phrases, rating.phrases, strict=True)
        ]
        record = {
            "text": self.sentence.text,
            "words": tree.words,
            "tags": [tag or None for tag in tree.tags],
            "offsets": offsets,
            "phrases": phrases,
            "bracket": str(tree),
            "confidence": float(f"{rating.sentence:.{_DIGITS}g}"),  # a long sentence's is tiny
        }
        if ranked := self.alternatives:
            record["alternatives"] = [
                {"bracket": str(other), "score": round(score, _DIGITS)} for other, score in ranked
            ]
        return json.dumps(record, check_circular=False)

    def to_binary(self) -> str:
        """The brackets of the binary tree that the network built, on one line."""
        return str(self.bracketing(binary=True))

    def to_pretty(self) -> str:
        """The brackets, indented, with one phrase on each line."""
        return drawing.indented(self.bracketing())

    def to_svg(self) -> str:
        """A picture of the tree."""
        return drawing.svg(self.bracketing())

    @cached_property
    def _rated(self) -> tuple[Bracketing, Rating]:
        tree = self.bracketing()
        if not tree.words:
            return tree, Rating([], 1.0)
        if self.rater is None:
            raise sp.StructpredError("only a parse from a parser's `predict` has confidences")
        return tree, self.rater.rate(self)

    def _tag_list(self) -> list[str]:
        return [""] * len(self.words) if self.tags is None else self.tags.tolist()

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __str__(self) -> str:
        # As `str(self.bracketing())`, in two thirds of the time.
        assert self.labels is not None
        nodes, labels = leaves(self.words, self._tag_list()), self.labels.tolist()
        for word in compress(range(len(nodes)), labels):
            opening, closing = _brackets(labels[word])
            nodes[word] = f"{opening}{nodes[word]}{closing}"
        merges = zip(*self.children.T.tolist(), map(_brackets, labels[len(nodes) :]), strict=True)
        for left, right, (opening, closing) in merges:
            nodes.append(f"{opening}{nodes[left]} {nodes[right]}{closing}")
        return f"({ROOT} {nodes[-1]})" if nodes else ""

    def __repr__(self) -> str:
        return f"<Parse {self}>"


@lru_cache(maxsize=4096)
def _brackets(chain: str) -> tuple[str, str]:
    """What opens and what closes a node with a unary chain of labels, or with none."""
    labels = chain.split(_CHAIN) if chain else []
    return "".join(f"({label} " for label in labels), ")" * len(labels)


def _unchained(spans: list[Phrase]) -> list[Phrase]:
    return [(start, end, label) for start, end, chain in spans for label in chain.split(_CHAIN)]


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
