// One block for each tree. A thread owns the same dimensions of every vector throughout, so only
// the product with the weights needs a barrier.
KERNEL backpropagate(Network network, const float* transposed, Pairs pairs, const float* d_scores,
                     float* d_vectors, float* d_projected, float* d_inputs, float* d_context) {
  const Index n = network.width;
  const float carry = network.carry;
  for (Index pair = pairs.offsets[blockIdx.x + 1] - 1; pair >= pairs.offsets[blockIdx.x]; pair--) {
    Index left = pairs.children[2 * pair], right = pairs.children[2 * pair + 1];
    Index node = pairs.node[pair], successor = pairs.successor[pair];
    if (node >= 0) __syncthreads();
    for (int d = threadIdx.x; d < n; d += THREADS) {
      float delta = d_scores[pair] * network.score[d];
      if (node >= 0) {
        float d_node = d_vectors[node * n + d] +=
            column_product(d_projected + node * 2 * n, transposed + d, 2 * n, n);
        delta += (1.0f - carry) * d_node;
        d_vectors[left * n + d] += carry * pairs.left_share[pair] * d_node;
        d_vectors[right * n + d] += carry * (1.0f - pairs.left_share[pair]) * d_node;
      }
      delta *= slope(pairs.hidden[pair * n + d], network.gain);
      d_inputs[pair * n + d] = delta;
      d_projected[left * 2 * n + d] += delta;
      d_projected[right * 2 * n + n + d] += delta;
      if (successor >= 0)
        delta += pairs.boundary[pair] / pairs.boundary[successor] * d_context[successor * n + d];
      d_context[pair * n + d] = delta;
    }
  }
}
