"""Comparing predicted trees with their references."""

from ..jit import helper, kernel
from ..records import Floats, Hierarchy, Ints, Tally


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
def tally(
    reference: Hierarchy, leaf_offsets: Ints, sizes: Floats, children: Ints, out: Tally
) -> None:
    """Fills in each leaf and then each merge. Void leaves count for nothing."""
    leaves = leaf_offsets[len(leaf_offsets) - 1]
    for leaf in range(leaves):
        is_known = reference.group[leaf] >= 0
        out.cover[leaf], out.count[leaf] = leaf if is_known else -1, reference.count[leaf]
        out.size[leaf] = out.major_size[leaf] = sizes[leaf] if is_known else 0
        out.major[leaf] = reference.group[leaf]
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
