"""Other ways to write a parsed sentence, so that a parser learns to read text as it comes."""

import random
import re
from collections.abc import Iterator
from itertools import pairwise

from .trees import Node, parse

_MINOR_TAGS = {"DT", "IN", "TO", "CC"}  # title case often leaves these alone
_CLITIC = re.compile(r"['\u2019](?:s|m|d|re|ve|ll)|n['\u2019]t", re.IGNORECASE)
_AUXILIARIES = {"be", "is", "are", "was", "were", "have", "has", "had", "do", "does", "did"}
_SHORT = 14  # words of a command or a headline


def vary(tree: Node, rng: random.Random, strength: float = 1.0) -> Node:
    """A copy that is, by chance, spelled or split in another way."""
    tree = parse(str(tree))
    is_short = len(tree.leaves()) <= _SHORT

    def happens(chance: float) -> bool:
        return rng.random() < chance * strength

    if happens(0.45):
        join_hyphens(tree)
    elif happens(0.15):
        split_hyphens(tree)
    if happens(0.15):
        _split_periods(tree)
    if happens(0.1):
        _respell_quotes(tree, rng.choice(["''", "\u2018\u2019", '""']))
    if happens(0.09):
        _lower_case(tree)
        if rng.random() < 0.3:
            _drop_apostrophes(tree)
        if rng.random() < 0.3:
            _drop(tree, [leaf for leaf in tree.leaves() if leaf.word == ","])
        if rng.random() < 0.7:
            _drop_final_stop(tree)
    elif is_short and happens(0.07):
        _make_headline(tree, rng)
    elif happens(0.008):
        for leaf in tree.leaves():
            leaf.word = leaf.word.upper()
    elif happens(0.06):
        _drop_final_stop(tree)
    return tree


def excerpts(tree: Node, rng: random.Random) -> Iterator[Node]:
    """Short sentences cut from a tree: infinitives as commands, and clauses on their own."""
    for phrase in tree.phrases():
        if len(phrase.leaves()) > min(_SHORT, len(tree.leaves()) - 2):
            continue
        if _can_be_a_command(phrase):
            yield _as_sentence(f"(S {phrase})", rng)
        elif _is_finite_clause(phrase):
            yield _as_sentence(str(phrase), rng)
            yield from _two_words(phrase.children[0], phrase.children[1], rng)


def _can_be_a_command(phrase: Node) -> bool:
    verb, *rest = phrase.children
    is_infinitive = phrase.label == "VP" and verb.label == "VB" and _is_main_verb(verb)
    # A verb with no object, or with a stranded preposition, is mostly no whole command.
    return is_infinitive and bool(rest) and phrase.leaves()[-1].label not in ("IN", "TO")


def _is_finite_clause(phrase: Node) -> bool:
    is_clause = phrase.label == "S" and phrase.labels() == ["NP", "VP"]
    return is_clause and phrase.children[1].labels()[0] in ("VBD", "VBP", "VBZ", "MD")


def _two_words(subject: Node, predicate: Node, rng: random.Random) -> Iterator[Node]:
    """Makes "Prices rose" of "the prices rose sharply in May"."""
    noun, (verb, *rest) = subject.children[-1], predicate.children
    is_intransitive = all(child.label in ("PP", "ADVP") for child in rest)
    if noun.label in ("NNS", "NNP") and is_intransitive and _is_main_verb(verb):
        yield _as_sentence(f"(S (NP {noun}) (VP {verb}))", rng)


def _is_main_verb(verb: Node) -> bool:
    return verb.label != "MD" and verb.word.isalpha() and verb.word.lower() not in _AUXILIARIES


def _as_sentence(clause: str, rng: random.Random) -> Node:
    tree = parse(f"(TOP {clause})")
    tree.children[0].children.append(Node(".", word=rng.choice("......!")))
    first = tree.leaves()[0]
    first.word = first.word[0].upper() + first.word[1:]
    return tree


def join_hyphens(tree: Node) -> None:
    """Makes one word of "well - known", as the original Penn Treebank has it."""
    for phrase in tree.phrases():
        children, place = phrase.children, 1
        while place < len(children) - 1:
            left, mark, right = children[place - 1 : place + 2]
            is_hyphen = mark.label == "HYPH" and mark.word == "-"
            if is_hyphen and len(left.leaves()) == len(right.leaves()) == 1:
                (first,), (last,) = left.leaves(), right.leaves()
                is_modifier = phrase.label == "ADJP" or (
                    phrase.label == "NP" and place + 2 < len(children) and last.label == "NN"
                )
                tag = "JJ" if is_modifier else last.label
                children[place - 1 : place + 2] = [Node(tag, word=f"{first.word}-{last.word}")]
            else:
                place += 1
        # A modifier that is now one word is no longer a phrase.
        for child in children[:-1] if phrase.label == "NP" else ():
            is_one_word = len(child.children) == 1 and "-" in child.children[0].word[1:-1]
            if is_one_word and child.label in ("ADJP", "QP", "UCP"):
                phrase.unwrap(child)


def split_hyphens(tree: Node) -> None:
    """Makes three words of "non-profit", even after a prefix that the treebanks keep attached."""
    for phrase in tree.phrases():
        for child in list(phrase.children):
            if parts := re.fullmatch(r"([^\W\d]+)-([^\W\d]+)", child.word):
                tag = child.label
                child.children = [Node(tag, word=parts[1]), Node("HYPH", word="-")]
                child.children.append(Node(tag, word=parts[2]))
                phrase.unwrap(child)


def _split_periods(tree: Node) -> None:
    """Many tokenizers cut at every mark: "Mr .", "3 . 5", "- -"."""
    for phrase in tree.phrases():
        for child in list(phrase.children):
            if len(child.word) > 1 and re.fullmatch(r"--|(?:\w+\.)+\w*|\d+(?:,\d+)+", child.word):
                parts = re.findall(r"\w+|.", child.word)
                child.children = [Node(child.label, word=part) for part in parts]
                phrase.unwrap(child)


def _respell_quotes(tree: Node, marks: str) -> None:
    for leaf in tree.leaves():
        if leaf.label in ("``", "''"):
            leaf.word = marks[leaf.label == "''"]


def _lower_case(tree: Node) -> None:
    for leaf in tree.leaves():
        if not re.fullmatch(r"-[LR].B-", leaf.word):
            leaf.word = leaf.word.lower()


def _drop_apostrophes(tree: Node) -> None:
    """Hasty typing: "do n't" becomes "dont", and "i 'm" becomes "i m"."""
    leaves = tree.leaves()
    for before, leaf in pairwise(leaves):
        if _CLITIC.fullmatch(leaf.word):
            leaf.word = re.sub("['\u2019]", "", leaf.word)
            if leaf.word == "nt" or leaf.label == "POS":
                before.word += leaf.word
                _drop(tree, [leaf])
            elif before.label == "PRP" and leaf.word in ("m", "s", "ve"):
                # The joined word stands for the verb, which leaves a clause without a subject.
                leaf.word = before.word + leaf.word
                _drop(tree, [before])


def _make_headline(tree: Node, rng: random.Random) -> None:
    if rng.random() < 0.5:
        _drop(tree, [leaf for leaf in tree.leaves() if leaf.word.lower() in ("a", "an", "the")])
    if tree.leaves()[-1].word == ".":
        _drop_final_stop(tree)
    minor = _MINOR_TAGS if rng.random() < 0.7 else set()
    for place, leaf in enumerate(tree.leaves()):
        is_minor = place and leaf.label in minor and len(leaf.word) < 5
        if not is_minor and not _CLITIC.fullmatch(leaf.word):
            leaf.word = leaf.word[0].upper() + leaf.word[1:]


def _drop_final_stop(tree: Node) -> None:
    _drop(tree, [leaf for leaf in tree.leaves()[-1:] if leaf.label == "."])


def _drop(tree: Node, leaves: list[Node]) -> None:
    """Takes words out, unless none would be left."""
    if len(leaves) < len(tree.leaves()):
        for phrase in tree.phrases():
            phrase.children = [
                child
                for child in phrase.children
                if child not in leaves and (child.word or child.children)
            ]
