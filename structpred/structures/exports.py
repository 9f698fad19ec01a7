"""A tree in other programs' forms."""

import html
import re
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from structpred.errors import StructpredError

MOST_LEAVES_DRAWN = 1000


class Exportable(Protocol):
    """What the exports read of a `Tree`."""

    children: NDArray[np.int32]
    scores: NDArray[np.float32]
    labels: NDArray[Any] | None

    @property
    def n_leaves(self) -> int: ...
    @property
    def parents(self) -> NDArray[np.int32]: ...
    @property
    def heights(self) -> NDArray[np.float64]: ...
    def spans(self) -> NDArray[np.int64]: ...


def newick(tree: Exportable, names: Sequence[object] | None) -> str:
    leaves = tree.n_leaves
    if names is not None and len(names) != leaves:
        raise StructpredError(f"there are {len(names)} names for {leaves} leaves")
    inner = [""] * (leaves - 1) if tree.labels is None else tree.labels[leaves:].tolist()
    titles = [_newick_name(name) for name in (*(range(leaves) if names is None else names), *inner)]
    heights = np.concatenate([np.zeros(leaves), tree.heights])
    lengths = (heights[tree.parents] - heights).tolist()
    children, root = tree.children.tolist(), len(titles) - 1
    parts: list[str] = []
    pending: list[int | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        pending.append(titles[node] + (";" if node == root else f":{lengths[node]:.6g}"))
        if node >= leaves:
            left, right = children[node - leaves]
            pending += [")", right, ",", left, "("]
    return "".join(parts)


def _newick_name(name: object) -> str:
    text = str(name)  # an underscore is quoted too, since bare it stands for a space
    return text if re.fullmatch(r"[A-Za-z0-9.+-]*", text) else "'" + text.replace("'", "''") + "'"


def digraph(tree: Exportable) -> Any:
    import networkx

    graph, leaves = networkx.DiGraph(), tree.n_leaves
    graph.add_nodes_from(range(leaves))
    for merge, children in enumerate(tree.children.tolist()):
        score, height = float(tree.scores[merge]), float(tree.heights[merge])
        graph.add_node(leaves + merge, score=score, height=height)
        graph.add_edges_from((leaves + merge, child) for child in children)
    if tree.labels is not None:
        networkx.set_node_attributes(graph, dict(enumerate(tree.labels.tolist())), "label")
    return graph


def dendrogram(tree: Exportable) -> str | None:
    """An SVG picture with the leaves down the left, or None where they are too many to read."""
    leaves = tree.n_leaves
    if leaves > MOST_LEAVES_DRAWN:
        return None
    labels = [""] * len(tree.parents) if tree.labels is None else tree.labels.tolist()
    texts = [f"{node} {label}".strip() for node, label in enumerate(labels)]
    margin = 12 + 7 * max(map(len, texts[:leaves]))
    x = margin + np.concatenate([np.zeros(leaves), 4 + 300 * np.minimum(tree.heights, 1.1)])
    y = 7.0 * tree.spans().sum(axis=1)
    shapes = [
        f'<text x="{margin - 4}" y="{y[leaf] + 4:g}" text-anchor="end">'
        f"{html.escape(texts[leaf])}</text>"
        for leaf in range(leaves)
    ]
    for node, (a, b) in enumerate(tree.children.tolist(), leaves):
        y[node] = (y[a] + y[b]) / 2
        shapes.append(
            f'<path d="M{x[a]:g} {y[a]:g}H{x[node]:g}V{y[b]:g}H{x[b]:g}" fill="none" stroke="#47a">'
            f"<title>{html.escape(texts[node])}: {tree.scores[node - leaves]:.3f}</title></path>"
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" font-family="monospace" font-size="11" '
        f'width="{margin + 340}" height="{14 * leaves + 4}" fill="currentColor">'
        f"{''.join(shapes)}</svg>"
    )
