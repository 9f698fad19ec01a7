"""Rules that bring parser-made trees back to the Penn Treebank's conventions."""

from .trees import Node

_WH_TAGS = {"WP": "WHNP", "WDT": "WHNP", "WP$": "WHNP", "WRB": "WHADVP"}
_CLAUSES = {"S", "SQ", "SINV", "SBARQ", "FRAG"}
_ONE_WORD_PHRASES = {
    "UH": "INTJ",
    **dict.fromkeys(("JJ", "JJR", "JJS"), "ADJP"),
    **dict.fromkeys(("NN", "NNS", "NNP", "NNPS", "PRP"), "NP"),
}
# CRAFT's own labels. NML is also absent from the original Penn Treebank, whose NPs are flat.
_DROPPED = {"NML", "TITLE", "HEADING", "CAPTION", "CIT"}


def mend(tree: Node) -> Node:
    """Applies every rule, in place."""
    for phrase in tree.phrases():
        for child in list(phrase.children):
            if child.label in _DROPPED:
                phrase.unwrap(child)
        if phrase.label in ("SBAR", "SBARQ"):
            _mark_wh_phrase(phrase)
            _restore_clause(phrase)
        _wrap_bare_words(phrase)
    if tree.labels() == ["VB"]:
        tree.wrap(0, 1, "S").wrap(0, 1, "VP")
    return tree


def _mark_wh_phrase(clause: Node) -> None:
    """GUM has (NP who) and (PP in which) where the convention is WHNP and WHPP."""
    for place, child in enumerate(clause.children[:-1]):
        if child.word and child.label in _WH_TAGS:
            clause.wrap(place, place + 1, _WH_TAGS[child.label])
        elif child.label in ("S", "SQ", "VP"):
            return
        else:
            _prefix_wh(child)


def _prefix_wh(node: Node) -> bool:
    if node.word:
        return node.label in _WH_TAGS
    label = node.label.removeprefix("WH")
    if label not in ("NP", "PP", "ADJP", "ADVP") or not any(list(map(_prefix_wh, node.children))):
        return False
    node.label = f"WH{label}"
    return True


def _restore_clause(clause: Node) -> None:
    labels = clause.labels()
    if labels[0].startswith("WH") and labels[-1] == "VP" and not _CLAUSES.intersection(labels):
        inner = clause.wrap(1, len(labels), "S" if clause.label == "SBAR" else "SQ")
        if inner.label == "S" and inner.children[0].label.startswith(("VB", "MD")):
            inner.wrap(0, len(inner.children), "VP")


def _wrap_bare_words(phrase: Node) -> None:
    """An interjection, subject or complement of one word is still a phrase."""
    labels = phrase.labels()
    has_verb = phrase.label == "VP" and labels[0].startswith("VB")
    if "HYPH" in labels or "CC" in labels[1:] or not (has_verb or phrase.label in _CLAUSES):
        return
    for place, label in enumerate(labels):
        if label in _ONE_WORD_PHRASES and labels.count(label) == 1:
            phrase.wrap(place, place + 1, _ONE_WORD_PHRASES[label])
