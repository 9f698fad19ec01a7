"""The kernels' arguments. The CUDA structs are generated from these classes.

A batch numbers its nodes as all leaves, then all merges. Tree `t` owns the leaves from
`leaf_offsets[t]` and the merges from `leaf_offsets[t] - t`; children come before parents.
`n` is the width of a node's vector.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

Floats = Annotated[Any, np.float32]
Ints = Annotated[Any, np.int32]
Longs = Annotated[Any, np.int64]

# What a region is assembling, where that is not a reference node.
WRONG = -1
VOID = -2

GEOMETRY_FEATURES = 5
LOG_SCALE = 0.25  # keeps log sizes in the responsive range of tanh
REGROWTH = 1.125  # a region with many neighbors is rescored each time it grows this much


class Network(NamedTuple):
    """p = f(Wl c1 + Wr c2 + context), with f(x) = 1 - gain + gain tanh(gain x)."""

    compose: Floats  # [n, 2n]: Wl beside Wr
    score: Floats  # [n]
    geometry: Floats  # [GEOMETRY_FEATURES, n]
    gain: np.float32  # 1 gives tanh and 0.5 the logistic function
    carry: np.float32  # the share of a parent's vector that is its children's mean
    width: int


class Hierarchy(NamedTuple):
    """Reference trees. Leaves come first, and a parent's number is above its children's."""

    parent: Ints  # -1 at roots and void leaves
    count: Ints  # leaves below each node; 0 at void leaves
    group: Ints  # [leaves]: the node of each leaf's lowest group, -1 if void


class Merges(NamedTuple):
    children: Ints  # [merges, 2]
    scores: Floats  # -inf where components are joined
    wrong: Ints  # 1 where the merge is in no correct tree
    vectors: Floats  # [nodes, n]


class Pairs(NamedTuple):
    """The pairs that a search scored, in order, as backpropagation needs them."""

    offsets: Ints  # [trees + 1]
    children: Ints  # [pairs, 2]
    node: Ints  # the node that the pair became, or -1
    hidden: Floats  # [pairs, n]: p
    span: Ints  # [pairs, 2]: in a chain, the first and the last leaf
    geometry: Floats  # [pairs, GEOMETRY_FEATURES]
    left_share: Floats  # of the two sides' size
    boundary: Floats
    successor: Ints  # the later pair whose context includes this one's, or -1


class Graphs(NamedTuple):
    leaf_offsets: Ints
    edge_offsets: Ints
    outer: Floats  # [leaves, 2, n]: context from just before and just after each leaf
    ordered: int  # chains keep their order and have `outer`; graphs try both orders
    exact_degree: int
    wrong: np.float32  # added to the score of a wrong merge
    recording: int
    pair_counts: Ints  # [trees]: an output


class Regions(NamedTuple):
    """Working state of a greedy parse. A parent takes over the slot of one child."""

    projected: Floats  # [leaves, 2, n]: Wl c and Wr c
    size: Floats
    assembling: Ints
    node: Ints  # -1 once the slot is given up
    count: Ints
    span: Ints  # [leaves, 2]
    head: Ints  # the first half-edge of the region's list
    degree: Ints
    perimeter: Floats
    log_size: Floats
    rescored_size: Floats


class Links(NamedTuple):
    """Working state of a greedy parse. Edge `e` has the half-edges `2e` and `2e + 1`."""

    context: Floats  # [edges, n]
    boundary: Floats
    end: Ints  # [2 edges]: the slot at each half-edge, -1 once the edge is gone
    next: Ints  # [2 edges]
    bucket: Ints  # a hash table from two slots to their edge
    collision: Ints
    heap: Longs  # [2 edges]: a tournament tree of scores packed with their edges
    score: Floats
    left_half: Ints  # the half-edge at the left child, in the better order
    scored_after: Ints  # the newest node when the edge was last scored
    pair: Ints  # the edge's latest record
    queue: Ints  # [edges, 2]: an edge to score, and one whose context it first takes in, or -1


class Chart(NamedTuple):
    """Cell `c` keeps its subtrees, best first, in the entries from `c * beam`."""

    cell: Ints  # [longest, leaves]: the cell of each width - 1 and first leaf, or -1
    first: Ints  # [cells]
    cost: Floats  # [cells]
    gap: Ints  # [leaves]: the edge after each leaf
    context: Floats  # [edges, n]
    outer: Floats  # [leaves, 2, n]
    projected: Floats  # [entries, 2, n]
    total: Floats  # [entries]
    back: Ints  # [entries, 3]: left entry, right entry, last leaf of the left; -1 if empty
    beam: int
    leaves: int


class Tally(NamedTuple):
    """How each node of a predicted tree lies in the reference. Void leaves count for nothing."""

    cover: Ints  # the lowest reference node that holds it, or -1
    count: Ints
    size: Floats
    major: Ints  # the lowest group that it mostly belongs to, or -1
    major_size: Floats


class Recurrence(NamedTuple):
    """A bidirectional LSTM over packed sequences, with `h` units each way."""

    offsets: Ints
    longest_first: Ints  # [sequences]
    gates: Floats  # [steps, 2, 4, h]: input, forget, output, candidate; activated in place
    cells: Floats  # [steps, 2, h]
    outputs: Floats  # [steps, 2, h]
    units: int


class AdamStep(NamedTuple):
    gradient_scale: np.float32
    rate: np.float32
    shrink: np.float32
    mean_decay: np.float32
    square_decay: np.float32
