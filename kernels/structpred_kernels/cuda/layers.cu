HELPER float gain_of(Index activation) { return activation == TANH ? 1.0f : 0.5f; }

KERNEL add_bias(float* y, const float* bias, Index activation, Index rows, Index width) {
  for (Index i = thread_index(); i < rows * width; i += thread_total()) {
    const float x = y[i] + bias[i % width];
    if (activation == LINEAR) y[i] = x;
    else if (activation == RELU) y[i] = x < 0.0f ? 0.0f : x;
    else y[i] = squash(x, gain_of(activation));
  }
}

// A thread sums one column of `strip` rows, so that few additions are atomic.
KERNEL add_bias_backward(const float* y, const float* dy, Index activation, float* d_sums,
                         float* d_bias, Index rows, Index width, Index strip) {
  const Index d = thread_index() % width, first = thread_index() / width * strip;
  if (first >= rows) return;
  float sum = 0.0f;
  for (Index i = first * width + d; i < min(first + strip, rows) * width; i += width) {
    float value = dy[i];
    if (activation != LINEAR)
      d_sums[i] = value *= activation == RELU ? float(y[i] > 0.0f) : slope(y[i], gain_of(activation));
    sum += value;
  }
  atomicAdd(d_bias + d, sum);
}

KERNEL dropout(const float* x, float* out, Index key, Index dropped, Index count) {
  const float scale = float(DROPOUT_STEPS) / float(DROPOUT_STEPS - dropped);
  for (Index i = thread_index(); i < count; i += thread_total()) {
    unsigned bits = (unsigned(i) ^ unsigned(key)) * 0x9E3779B1u;
    bits = ((bits ^ (bits >> 16)) + unsigned(key >> 32)) * 0x85EBCA6Bu;
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
    out[i] = x[i] * ((bits >> 8) >= dropped ? scale : 0.0f);
  }
}

KERNEL compare_ends(const float* x, const int* edges, const float* features, float* out,
                    Index count, Index width, Index columns) {
  for (Index i = thread_index(); i < count * columns; i += thread_total()) {
    const Index edge = i / columns, column = i % columns, d = column % width;
    const float a = x[edges[2 * edge] * width + d], b = x[edges[2 * edge + 1] * width + d];
    if (column < 2 * width) out[i] = column < width ? fabsf(a - b) : a * b;
    else out[i] = features[edge * (columns - 2 * width) + column - 2 * width];
  }
}

KERNEL compare_ends_backward(const float* x, const int* edges, const float* d_out, float* dx,
                             Index count, Index width, Index columns) {
  for (Index i = thread_index(); i < count * width; i += thread_total()) {
    const Index edge = i / width, d = i % width;
    const Index u = edges[2 * edge] * width + d, v = edges[2 * edge + 1] * width + d;
    const float d_apart = d_out[edge * columns + d] * ((x[u] > x[v]) - (x[u] < x[v]));
    const float d_product = d_out[edge * columns + width + d];
    atomicAdd(dx + u, d_product * x[v] + d_apart), atomicAdd(dx + v, d_product * x[u] - d_apart);
  }
}

// One warp for each row.
KERNEL cross_entropy(const float* logits, const int* targets, const float* weights, float* losses,
                     float* gradient, Index rows, Index width) {
  const Index row = thread_index() / WARP, lane = threadIdx.x % WARP;
  if (row >= rows) return;
  logits += row * width, gradient += row * width;
  float most = logits[0], sum = 0.0f;
  for (Index d = lane; d < width; d += WARP) most = fmaxf(most, logits[d]);
  for (int distance = WARP / 2; distance; distance >>= 1)
    most = fmaxf(most, __shfl_xor_sync(0xffffffffu, most, distance));
  for (Index d = lane; d < width; d += WARP) sum += gradient[d] = expf(logits[d] - most);
  sum = warp_sum(sum);
  const int target = max(targets[row], 0);
  const float weight = targets[row] < 0 ? 0.0f : weights[row];
  for (Index d = lane; d < width; d += WARP)
    gradient[d] = weight * (gradient[d] / sum - (d == target));
  if (lane == 0)
    losses[row] = target < width ? weight * (logf(sum) + most - logits[target]) : not_a_number();
}
