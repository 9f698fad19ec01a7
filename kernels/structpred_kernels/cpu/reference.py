"""Comparing predicted trees with their references."""

from ..jit import helper, kernel
from ..records import Hierarchy, Ints, Tally


@helper
def _common_ancestor(parent: Ints, a: int, b: int) -> int:
    if a < 0 or b < 0:
        return max(a, b)
    while a != b:
        a, b = parent[min(a, b)], max(a, b)
    return a


@kernel
def common_ancestors(parent: Ints, pairs: Ints, out: Ints) -> None:
    """The lowest node above both of each pair. A node of -1 is ignored."""
    for i in range(len(out)):
        out[i] = _common_ancestor(parent, pairs[i, 0], pairs[i, 1])


@kernel
def tally(reference: Hierarchy, leaf_offsets: Ints, children: Ints, out: Tally) -> None:
    """Extends a tally of the leaves to the merges."""
    leaves = leaf_offsets[len(leaf_offsets) - 1]
    for merge in range(len(children)):
        node, a, b = leaves + merge, children[merge, 0], children[merge, 1]
        out.cover[node] = _common_ancestor(reference.parent, out.cover[a], out.cover[b])
        out.count[node] = out.count[a] + out.count[b]
        out.size[node] = out.size[a] + out.size[b]
        if out.major_size[b] > out.major_size[a]:
            a, b = b, a
        out.major[node], out.major_size[node] = out.major[a], out.major_size[a]
        if out.major[a] == out.major[b]:
            out.major_size[node] += out.major_size[b]
