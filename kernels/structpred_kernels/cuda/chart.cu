// One dimension of the parent of two entries.
HELPER float parent_value(const Network& network, const Chart& chart, Index left, Index right,
                          Index first, Index split, Index last, int d) {
  const Index n = network.width;
  float children = chart.projected[left * 2 * n + d] + chart.projected[right * 2 * n + n + d];
  float outside = chart.outer[first * 2 * n + d] + chart.outer[last * 2 * n + n + d];
  return squash(children + outside + chart.context[chart.gap[split] * n + d], network.gain);
}

// Inserts a subtree into the cell's sorted entries, if it is among the best.
HELPER void offer(const Chart& chart, Index cell, float total, int left, int right, int split) {
  const Index best = cell * chart.beam, end = best + chart.beam;
  Index place = end;
  while (place > best && (chart.back[3 * (place - 1)] < 0 || total > chart.total[place - 1])) {
    if (place < end) {
      chart.total[place] = chart.total[place - 1];
      for (int field = 0; field < 3; field++)
        chart.back[3 * place + field] = chart.back[3 * (place - 1) + field];
    }
    place--;
  }
  if (place == end) return;
  chart.total[place] = total;
  chart.back[3 * place] = left, chart.back[3 * place + 1] = right, chart.back[3 * place + 2] = split;
}

// One warp for each cell.
KERNEL fill_diagonal(Network network, Chart chart, Index width, Index begin, float* hidden,
                     Index cells) {
  const Index cell = begin + thread_index() / WARP, beam = chart.beam, n = network.width;
  if (cell >= begin + cells) return;
  const int lane = threadIdx.x % WARP;
  const Index first = chart.first[cell], last = first + width - 1;
  for (Index split = first; split < last; split++) {
    Index left_cell = chart.cell[(split - first) * chart.leaves + first];
    Index right_cell = chart.cell[(last - split - 1) * chart.leaves + split + 1];
    if (left_cell < 0 || right_cell < 0) continue;
    for (Index left = left_cell * beam; left < (left_cell + 1) * beam; left++)
      for (Index right = right_cell * beam; right < (right_cell + 1) * beam; right++) {
        if (chart.back[3 * left] < 0 || chart.back[3 * right] < 0) break;
        float score = 0.0f;
        for (int d = lane; d < n; d += WARP)
          score += network.score[d] * parent_value(network, chart, left, right, first, split, last, d);
        float total = warp_sum(score) + chart.total[left] + chart.total[right] + chart.cost[cell];
        if (lane == 0) offer(chart, cell, total, left, right, split);
      }
  }
  __syncwarp();
  for (Index entry = cell * beam; entry < (cell + 1) * beam; entry++) {
    const int* back = chart.back + 3 * entry;
    if (back[0] < 0) break;
    for (int d = lane; d < n; d += WARP)
      hidden[(entry - begin * beam) * n + d] =
          parent_value(network, chart, back[0], back[1], first, back[2], last, d);
  }
}

// One thread for each tree.
KERNEL backtrack(Chart chart, const int* leaf_offsets, int* entries, int* children, int* span,
                 Index trees) {
  const Index tree = thread_index();
  if (tree >= trees) return;
  const Index begin = leaf_offsets[tree], end = leaf_offsets[tree + 1], root = end - tree - 2;
  if (end - begin < 2) return;
  entries[root] = chart.cell[(end - begin - 1) * chart.leaves + begin] * chart.beam;
  span[2 * root] = begin, span[2 * root + 1] = end - 1;
  for (Index merge = root; merge >= begin - tree; merge--) {
    const int* back = chart.back + 3 * Index(entries[merge]);
    for (int side = 0; side < 2; side++) {
      int first = side ? back[2] + 1 : span[2 * merge];
      int last = side ? span[2 * merge + 1] : back[2];
      Index child = side ? merge - 1 : merge - (span[2 * merge + 1] - back[2]);
      children[2 * merge + side] = first == last ? first : chart.leaves + child;
      if (first < last) entries[child] = back[side], span[2 * child] = first, span[2 * child + 1] = last;
    }
  }
}
