"""Backpropagation through structure."""

from ..jit import kernel
from ..records import Floats, Network, Pairs
from .arithmetic import ONE, add_product, add_scaled, slope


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
    what the pair's context owes to later pairs.
    """
    carry = network.carry
    for pair in range(len(d_scores) - 1, -1, -1):
        left, right, node = pairs.children[pair, 0], pairs.children[pair, 1], pairs.node[pair]
        delta, hidden, owed = d_inputs[pair], pairs.hidden[pair], d_context[pair]
        d_score = d_scores[pair]
        for d in range(len(delta)):
            delta[d] = d_score * network.score[d]
        if node >= 0:
            d_node = d_vectors[node]
            for side in range(2):
                add_product(d_node, d_projected[node, side], transposed[side], 0)
            add_scaled(delta, d_node, ONE - carry)
            add_scaled(d_vectors[left], d_node, carry * pairs.left_share[pair])
            add_scaled(d_vectors[right], d_node, carry * (ONE - pairs.left_share[pair]))
        for d in range(len(delta)):
            delta[d] *= slope(hidden[d], network.gain)
            owed[d] = delta[d]
        add_scaled(d_projected[left, 0], delta, ONE)
        add_scaled(d_projected[right, 1], delta, ONE)
        successor = pairs.successor[pair]
        if successor >= 0:
            share = pairs.boundary[pair] / pairs.boundary[successor]
            add_scaled(owed, d_context[successor], share)
