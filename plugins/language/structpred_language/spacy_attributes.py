"""The attributes through which spaCy's spans and tokens give their trees, named as in benepar.

The trees are plain lists in `doc.user_data`, so that they are saved and sent along with a `Doc`.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, Token

import structpred as sp

from .brackets import Bracketing, Phrase

_KEY = "structpred"


class NotAConstituent(sp.StructpredError):
    """A span was asked for its tree, and is no sentence, phrase or word of one."""


class _Node(NamedTuple):
    """A sentence, a word, or the phrases that cover the same words."""

    start: int  # in tokens of the document
    end: int
    labels: Sequence[str]
    confidence: float | None
    parent: int  # a node's number, or -1


def register() -> None:
    """Adds the attributes. Call it to read parsed documents where no pipeline has the component."""
    of_both: list[Any] = [parse_string, labels, parent, confidence]
    for getter in of_both:
        Token.set_extension(getter.__name__, getter=getter, force=True)
    for getter in [*of_both, children, constituents]:
        Span.set_extension(getter.__name__, getter=getter, force=True)


def clear(doc: Doc) -> None:
    """Makes room in `doc` for the trees of its sentences."""
    doc.user_data[_KEY] = {"tokens": len(doc), "sentences": []}


def store(tokens: list[Token], phrases: list[Phrase], confidences: list[float] | None) -> None:
    """Adds the next sentence's tree to its document.

    Args:
        tokens: The sentence's words.
        phrases: Over those words, in the order in which their brackets open.
        confidences: One for each phrase, if they are wanted.
    """
    places = [token.i for token in tokens]
    tokens[0].doc.user_data[_KEY]["sentences"].append((places, phrases, confidences))


def parse_string(span: Span | Token) -> str:
    """The brackets of a sentence, phrase or word. TOP is shown only where nothing else is root."""
    if _is_blank(span):
        return ""
    nodes, number = _find(span)
    top, doc = nodes[number], span.doc
    tokens = [token for token in doc[top.start : top.end] if not token.is_space]
    place = {token.i: word for word, token in enumerate(tokens)}
    phrases = [
        (place[node.start], place[node.end - 1] + 1, label)
        for node in _subtree(nodes, number)
        for label in node.labels
    ]
    tree = Bracketing([token.text for token in tokens], [token.tag_ for token in tokens], phrases)
    return tree.without_root() if top.labels or len(tokens) == 1 else str(tree)


def labels(span: Span | Token) -> tuple[str, ...]:
    """The labels of the phrases that cover just these words, outermost first. Tags are none."""
    if _is_blank(span):
        return ()
    nodes, number = _find(span)
    return tuple(nodes[number].labels)


def confidence(span: Span | Token) -> float | None:
    """The chance that the outermost of those phrases is right; None where there is none."""
    if _is_blank(span):
        return None
    nodes, number = _find(span)
    if nodes[number].labels and nodes[number].confidence is None:
        raise sp.StructpredError('for confidences, add the pipe with config={"confidence": True}')
    return nodes[number].confidence


def parent(span: Span | Token) -> Span | None:
    """The smallest constituent that is larger; None for a sentence."""
    if _is_blank(span):
        return None
    nodes, number = _find(span)
    above = nodes[number].parent
    return None if above < 0 else span.doc[nodes[above].start : nodes[above].end]


def children(span: Span) -> Iterator[Span]:
    """The phrases and single words that a constituent is made of."""
    nodes, number = ([], 0) if _is_blank(span) else _find(span)
    below = (node for node in _subtree(nodes, number) if node.parent == number)
    return (span.doc[node.start : node.end] for node in below)


def constituents(span: Span) -> Iterator[Span]:
    """The constituent itself and all the phrases and words in it, parents first."""
    nodes, number = ([], 0) if _is_blank(span) else _find(span)
    return (span.doc[node.start : node.end] for node in _subtree(nodes, number))


def _is_blank(span: Span | Token) -> bool:
    return span.is_space if isinstance(span, Token) else all(token.is_space for token in span)


def _find(span: Span | Token) -> tuple[list[_Node], int]:
    """The nodes of a span's sentence, parents first, and the number of the span's own."""
    doc, stored = span.doc, span.doc.user_data.get(_KEY)
    if stored is None or stored["tokens"] != len(doc):
        raise sp.StructpredError(
            "this document has no trees: the structpred component has not seen it, or its tokens "
            "have changed since"
        )
    start, end = (span.i, span.i + 1) if isinstance(span, Token) else (span.start, span.end)
    while doc[start].is_space:
        start += 1
    while doc[end - 1].is_space:
        end -= 1
    sentences = stored["sentences"]
    if after := bisect_right(sentences, start, key=lambda sentence: sentence[0][0]):
        nodes, numbers = _nodes(_Same(sentences[after - 1]))
        if (start, end) in numbers:
            return nodes, numbers[start, end]
    raise NotAConstituent(f"{doc[start:end].text!r:.60} is no constituent of a parsed sentence")


@dataclass
class _Same:
    """Makes a stored sentence a key by its identity."""

    sentence: Any

    def __hash__(self) -> int:
        return id(self.sentence)


@lru_cache(maxsize=16)  # a walk over a tree asks once for each node
def _nodes(key: _Same) -> tuple[list[_Node], dict[tuple[int, int], int]]:
    places, phrases, confidences = key.sentence
    names: dict[tuple[int, int], list[str]] = {(word, word + 1): [] for word in range(len(places))}
    names[0, len(places)] = []
    chances: dict[tuple[int, int], float] = {}
    for number, (start, end, label) in enumerate(phrases):
        names.setdefault((start, end), []).append(label)
        if confidences:
            chances.setdefault((start, end), confidences[number])
    nodes: list[_Node] = []
    path: list[int] = []
    for start, end in sorted(names, key=lambda span: (span[0], -span[1])):
        while path and nodes[path[-1]].end <= places[start]:
            path.pop()
        bounds, above = (places[start], places[end - 1] + 1), path[-1] if path else -1
        path.append(len(nodes))
        nodes.append(_Node(*bounds, names[start, end], chances.get((start, end)), above))
    return nodes, {node[:2]: number for number, node in enumerate(nodes)}


def _subtree(nodes: list[_Node], number: int) -> Iterator[_Node]:
    return takewhile(lambda node: node.start < nodes[number].end, nodes[number:])
