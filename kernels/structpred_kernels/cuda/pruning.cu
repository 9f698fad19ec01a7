constexpr int LOWEST = -(1 << 30);

HELPER int rounded(float score) {
  const float limit = ESTIMATE_LIMIT;
  return int(score > -limit ? min(score, limit) : -limit);
}

// One block for each chain. Its tables are indexed by `row * stride + i`, with `i` from 0.
KERNEL prune_spans(Spans spans, Estimates estimates, int* kept, Index n) {
  __shared__ int count;
  const Index tree = blockIdx.x, begin = spans.leaf_offsets[tree], stride = spans.leaves;
  const int length = spans.leaf_offsets[tree + 1] - begin, budget = estimates.budget[tree];
  if (budget >= length * (length - 1) / 2) return;
  int *as_left = estimates.as_left + begin, *as_right = estimates.as_right + begin;
  int *inside = estimates.inside + begin, *through = kept + begin;

  const float* readout = estimates.readout + tree * 2 * n;
  const int lane = threadIdx.x % WARP;
  for (Index first = threadIdx.x / WARP; first < length; first += THREADS / WARP)
    for (Index last = first; last < length; last++) {
      const float* before = estimates.ends + (begin + first) * 2 * n;
      const float* after = estimates.ends + (begin + last) * 2 * n + n;
      float left = 0.0f, right = 0.0f;
      for (int d = lane; d < n; d += WARP) {
        float value = first == last ? estimates.vectors[(begin + first) * n + d]
                                    : min(max(before[d] + after[d], -1.0f), 1.0f);
        left += readout[d] * value, right += readout[n + d] * value;
      }
      left = warp_sum(left), right = warp_sum(right);
      const Index place = (last - first) * stride + first;
      if (lane == 0) as_left[place] = rounded(left), as_right[place] = rounded(right);
    }
  __syncthreads();

  for (Index row = 1; row < length; row++) {
    for (Index i = threadIdx.x; i < length - row; i += THREADS) {
      int best = LOWEST;
      for (Index part = 0; part < row; part++)
        best = max(best, as_left[part * stride + i] + as_right[(row - part - 1) * stride + i + part + 1]);
      inside[row * stride + i] = best;
      as_left[row * stride + i] += best, as_right[row * stride + i] += best;
    }
    __syncthreads();
  }

  // Each span asks its possible parents, whose outside scores have replaced their inside scores.
  for (Index row = length - 1; row > 0; row--) {
    for (Index i = threadIdx.x; i < length - row; i += THREADS) {
      const Index place = row * stride + i;
      int best = row == length - 1 ? inside[place] : LOWEST;
      for (Index other = 0; i + row + other + 1 < length; other++)
        best = max(best, inside[(row + other + 1) * stride + i] + as_left[place] +
                             as_right[other * stride + i + row + 1]);
      for (Index other = 0; other < i; other++)
        best = max(best, inside[(row + other + 1) * stride + i - other - 1] +
                             as_left[other * stride + i - other - 1] + as_right[place]);
      through[place] = best;
      inside[place] = best - inside[place];
    }
    __syncthreads();
  }

  Index high = Index(through[(length - 1) * stride]) + 1;
  Index low = high - 1 - Index(4) * ESTIMATE_LIMIT * length;
  while (high - low > 1) {
    const Index middle = low + (high - low) / 2;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    int own = 0;
    for (Index row = 1; row < length; row++)
      for (Index i = threadIdx.x; i < length - row; i += THREADS)
        own += through[row * stride + i] >= middle;
    if (own) atomicAdd(&count, own);
    __syncthreads();
    (count >= budget ? low : high) = middle;
    __syncthreads();
  }
  for (Index row = 1; row < length; row++)
    for (Index i = threadIdx.x; i < length - row; i += THREADS)
      through[row * stride + i] = through[row * stride + i] >= low;
}
