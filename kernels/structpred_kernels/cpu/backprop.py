"""Backpropagation through structure."""

from ..jit import kernel, unsigned
from ..records import Floats, Network, Pairs
from .arithmetic import ONE, ZERO, add_product, add_scaled, slope
from .simd import LANES, load, store


@kernel
def backpropagate(
    network: Network,
    transposed: Floats,
    pairs: Pairs,
    d_scores: Floats,
    d_vectors: Floats,
    d_projected: Floats,
    d_inputs: Floats,
    d_context: Floats,
) -> None:
    """Walks the pairs backwards, so that every use of a node comes before the node itself.

    `transposed` is [2, n, n]: Wl and Wr, transposed. `d_vectors` and `d_projected` are added to.
    `d_inputs` gets each pair's gradient before the non-linearity. `d_context` gets that plus
    the pair's share of the gradient of later pairs, whose context includes its own.
    """
    for pair in range(len(d_scores) - 1, -1, -1):
        left, right = unsigned(pairs.children[pair, 0]), unsigned(pairs.children[pair, 1])
        node, successor = pairs.node[pair], pairs.successor[pair]
        if node >= 0:
            for side in range(2):
                add_product(d_vectors[node], d_projected[node, side], transposed[side], 0)
            share = pairs.left_share[pair]
            add_scaled(d_vectors[left], d_vectors[node], network.carry * share)
            add_scaled(d_vectors[right], d_vectors[node], network.carry * (ONE - share))
        hidden, d_left, d_right = pairs.hidden[pair], d_projected[left, 0], d_projected[right, 1]
        share = pairs.boundary[pair] / pairs.boundary[successor] if successor >= 0 else ZERO
        for d in range(0, network.width, LANES):
            delta = d_scores[pair] * load(network.score, d)
            if node >= 0:
                delta += (ONE - network.carry) * load(d_vectors[node], d)
            delta = delta * slope(load(hidden, d), network.gain)
            store(d_inputs[pair], d, delta)
            store(d_left, d, load(d_left, d) + delta)
            store(d_right, d, load(d_right, d) + delta)
            if successor >= 0:
                delta += share * load(d_context[successor], d)
            store(d_context[pair], d, delta)
