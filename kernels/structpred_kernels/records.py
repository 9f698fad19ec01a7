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

LINEAR, RELU, TANH, SIGMOID = range(4)  # a layer's activation
DROPOUT_STEPS = 1 << 24  # a rate of dropout is a whole number of these

GEOMETRY_FEATURES = 5
LOG_SCALE = 0.25  # keeps log sizes in the responsive range of tanh
ESTIMATE_LIMIT = 1 << 16  # of a span's estimated score, so that a tree's sum fits in 32 bits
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
    """A batch for the greedy search."""

    leaf_offsets: Ints
    edge_offsets: Ints
    sizes: Floats
    edges: Ints  # [edges, 2]
    boundaries: Floats
    context: Floats  # [edges, n]
    outer: Floats  # [leaves, 2, n]: context from just before and just after each leaf
    ordered: int  # chains keep their order and have `outer`; graphs try both orders
    exact_degree: int
    wrong: np.float32  # added to the score of a wrong merge
    recording: int
    pair_room: int  # the pairs to make room for at first, for each leaf and each edge


class Adjacency(NamedTuple):
    """A graph's edges by leaf, in compressed sparse rows."""

    starts: Ints  # [leaves + 1]
    neighbor: Ints  # [2 edges]
    edge: Ints  # [2 edges]


class Regions(NamedTuple):
    """Working state of a greedy parse on a GPU. A parent takes over the slot of one child."""

    projected: Floats  # [leaves, 2, n]: Wl c and Wr c
    size: Floats
    assembling: Ints
    node: Ints  # -1 once the slot is given up
    count: Ints
    span: Ints  # [leaves, 2]: the lowest and the highest leaf
    head: Ints  # the first half-edge of the region's list
    degree: Ints
    perimeter: Floats
    log_size: Floats
    rescored_size: Floats


class Links(NamedTuple):
    """Working state of a greedy parse on a GPU. Edge `e` has the half-edges `2e` and `2e + 1`."""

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


class Spans(NamedTuple):
    """The chains of a batch. Tables of their spans are [longest, leaves]: by width and start."""

    leaf_offsets: Ints
    tree_of_leaf: Ints
    reach: Ints  # [leaves, 2]: the furthest end of a right span from the leaf, and start to it
    supervised: int  # whether there is a `reach`
    leaves: int


class Estimates(NamedTuple):
    """Cheap scores of spans: `readout` times the sum of a span's two `ends`, clipped to 1."""

    vectors: Floats  # [leaves, n]: in place of that sum, for a span of one leaf
    ends: Floats  # [leaves, 2, n]: for a span that starts at the leaf, and one that ends there
    readout: Floats  # [trees, 2, n]: for a left child and for a right child
    budget: Ints  # [trees]: how many spans of two leaves or more to keep
    as_left: Ints  # this and the next two are tables of spans, to work in
    as_right: Ints
    inside: Ints


class Chart(NamedTuple):
    """A cell lists the best `depth` subtrees of its span, best first.

    The first `beam` of them can be children, and are its entries, from `cell * beam` on.
    """

    cell: Ints  # a table of spans: each one's cell, or -1
    context: Floats  # [edges, n]
    outer: Floats  # [leaves, 2, n]
    vectors: Floats  # [entries, n]
    projected: Floats  # [entries, 2, n]: Wl c and Wr c, which `fill_chart` may overwrite
    total: Floats  # [cells, depth]
    back: Ints  # [cells, depth, 3]: the left child's last leaf, or -1 if empty; each child's rank
    cost: np.float32  # added to the score of a wrong span
    beam: int
    depth: int


class BestTrees(NamedTuple):
    """The merges of each chain's best tree, as a chart has them."""

    entry: Ints  # [merges]
    children: Ints  # [merges, 2]
    span: Ints  # [merges, 2]: the first and the last leaf
    wrong: Ints  # [merges]
    merge_of_edge: Ints  # [edges]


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
