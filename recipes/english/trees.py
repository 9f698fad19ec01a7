"""Small mutable trees, for rules that mend or vary a treebank."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from structpred_language.modality import Language

_TOKEN = re.compile(r"[()]|[^\s()]+", re.ASCII)


@dataclass(eq=False, slots=True)
class Node:
    """A phrase with its children, or a tag with its word."""

    label: str
    children: list["Node"] = field(default_factory=list)
    word: str = ""

    def phrases(self) -> Iterator["Node"]:
        """This node and the phrases below it, children first."""
        if not self.word:
            for child in list(self.children):
                yield from child.phrases()
            yield self

    def leaves(self) -> list["Node"]:
        return [self] if self.word else [leaf for c in self.children for leaf in c.leaves()]

    def labels(self) -> list[str]:
        return [child.label for child in self.children]

    def wrap(self, start: int, end: int, label: str) -> "Node":
        """Puts a new phrase around some children, and returns it."""
        phrase = Node(label, self.children[start:end])
        self.children[start:end] = [phrase]
        return phrase

    def unwrap(self, child: "Node") -> None:
        """Puts a child's own children in its place."""
        place = self.children.index(child)
        self.children[place : place + 1] = child.children

    def __str__(self) -> str:
        return f"({self.label} {self.word or ' '.join(map(str, self.children))})"


def parse(line: str) -> Node:
    """The tree of one line of brackets, as `structpred predict` writes it."""
    path = [Node("")]
    for token in _TOKEN.findall(line):
        if token == "(":
            path.append(Node(""))
            path[-2].children.append(path[-1])
        elif token == ")":
            path.pop()
        elif path[-1].label:
            path[-1].word = token
        else:
            path[-1].label = token
    return path[0].children[0]


def read(*paths: Path) -> list[Node]:
    """The trees of treebank files, under TOP and without traces or function tags."""
    examples = Language.create().read_examples(paths)
    return [parse(str(example.reference)) for example in examples]


def write(trees: Iterable[Node], path: Path) -> None:
    path.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
