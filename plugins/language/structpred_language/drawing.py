"""Trees for the eye: indented brackets and SVG."""

import re
from html import escape as escape_markup
from unicodedata import east_asian_width

from .brackets import ROOT, Bracketing, leaves

_CHARACTER, _ROW, _GAP = 8.5, 40, 14  # pixels, for a monospace font of size 14
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def indented(tree: Bracketing) -> str:
    """Brackets with one phrase a line, which any treebank reader takes back."""
    if not tree.words:
        return ""
    parts, open_depth, follows_phrase = [f"({ROOT}"], 0, False
    words = leaves(tree.words, tree.tags)
    for depth, (start, _, label), is_tag in tree.walk():
        if depth <= open_depth:
            parts.append(")" * (open_depth - depth + 1))
            follows_phrase = True
        parts.append(" " if is_tag and not follows_phrase else "\n" + "  " * depth)
        parts.append(words[start] if is_tag else f"({label}")
        open_depth, follows_phrase = depth - is_tag, False
    return "".join(parts) + ")" * (open_depth + 1)


def svg(tree: Bracketing) -> str:
    """A picture of the tree, with the words along the bottom."""
    nodes = [(0, (0, len(tree.words), ROOT), False), *tree.walk()]
    widths = [_width(word) for word in tree.words]
    for _, (start, end, label), _ in nodes:
        if end - start == 1:
            widths[start] = max(widths[start], _width(label))
    centers, right = [], float(_GAP)
    for width in widths:
        centers.append(right + width / 2)
        right += width + _GAP
    bottom = _ROW * (max(depth for depth, _, _ in nodes) + 1.5)

    lines, texts = [], []
    waiting: dict[int, list[float]] = {}  # by depth, the nodes whose parent is yet to be placed
    for depth, (start, _, label), is_tag in reversed(nodes):
        y = _ROW * (depth + 0.5)
        if is_tag:
            below, child_y = [centers[start]], bottom
            texts.append(_text(tree.words[start], centers[start], bottom, "black"))
        else:
            below, child_y = waiting.pop(depth + 1, []), y + _ROW
        x = (below[0] + below[-1]) / 2 if below else _width(label)
        top = y + 5 if label else y - 14  # where a word has no tag, its line runs through
        waiting.setdefault(depth, []).append(x)
        lines += [f"M{x:.0f} {top:.0f}L{child_x:.0f} {child_y - 14:.0f}" for child_x in below]
        texts.append(_text(label, x, y, "#2a7f62" if is_tag else "#1f4e9c"))
    size = f'width="{max(right, 2 * _width(ROOT)):.0f}" height="{bottom + _GAP:.0f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="14" '
        f'text-anchor="middle"><rect {size} fill="white"/>'
        f'<path d="{"".join(lines)}" stroke="#999" fill="none"/>{"".join(reversed(texts))}</svg>'
    )


def _width(text: str) -> float:
    return _CHARACTER * sum(1 + (east_asian_width(c) in "WF") for c in text)


def _text(text: str, x: float, y: float, color: str) -> str:
    content = escape_markup(_NOT_IN_XML.sub("\ufffd", text))
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{color}">{content}</text>'
