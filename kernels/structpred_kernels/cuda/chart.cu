HELPER bool is_wrong(const Spans& spans, Index first, Index last) {
  return spans.supervised && (last > spans.reach[2 * first] || first < spans.reach[2 * last + 1]);
}

KERNEL mark_spans(Spans spans, Index held, int* kept, Index places) {
  for (Index place = thread_index(); place < places; place += thread_total()) {
    const Index first = place % spans.leaves, last = first + place / spans.leaves;
    const bool inside = last < spans.leaf_offsets[spans.tree_of_leaf[first] + 1];
    kept[place] = inside && !(held && is_wrong(spans, first, last));
  }
}

HELPER Index cell_of(const Spans& spans, const Chart& chart, Index first, Index last) {
  return chart.cell[(last - first) * spans.leaves + first];
}

// One dimension of the parent of two entries.
HELPER float parent_value(const Network& network, const Chart& chart, Index left, Index right,
                          Index first, Index gap, Index last, int d) {
  const Index n = network.width;
  float children = chart.projected[left * 2 * n + d] + chart.projected[right * 2 * n + n + d];
  float outside = chart.outer[first * 2 * n + d] + chart.outer[last * 2 * n + n + d];
  return squash(children + outside + chart.context[gap * n + d], network.gain);
}

// Inserts a subtree into the cell's sorted list, if it is among the best.
HELPER void offer(const Chart& chart, Index cell, float total, int split, int left, int right) {
  const Index best = cell * chart.depth, end = best + chart.depth;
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
  chart.back[3 * place] = split, chart.back[3 * place + 1] = left, chart.back[3 * place + 2] = right;
}

// One warp for each span of row + 1 leaves.
KERNEL fill_diagonal(Network network, Spans spans, Chart chart, Index row) {
  const Index first = thread_index() / WARP, last = first + row;
  if (first >= spans.leaves) return;
  const Index cell = cell_of(spans, chart, first, last);
  if (cell < 0) return;
  const Index beam = chart.beam, depth = chart.depth, n = network.width;
  const int lane = threadIdx.x % WARP, tree = spans.tree_of_leaf[first];
  const float cost = is_wrong(spans, first, last) ? chart.cost : 0.0f;
  for (Index split = first; split < last; split++) {
    const Index left = cell_of(spans, chart, first, split);
    const Index right = cell_of(spans, chart, split + 1, last);
    if (left < 0 || right < 0) continue;
    for (int a = 0; a < beam; a++)
      for (int b = 0; b < beam; b++) {
        if (chart.back[3 * (left * depth + a)] < 0 || chart.back[3 * (right * depth + b)] < 0) break;
        float score = 0.0f;
        for (int d = lane; d < n; d += WARP)
          score += network.score[d] * parent_value(network, chart, left * beam + a, right * beam + b,
                                                   first, split - tree, last, d);
        float total = warp_sum(score) + chart.total[left * depth + a] + chart.total[right * depth + b];
        if (lane == 0) offer(chart, cell, total + cost, split, a, b);
      }
  }
  __syncwarp();
  for (Index rank = 0; rank < beam; rank++) {
    const int* back = chart.back + 3 * (cell * depth + rank);
    float* out = chart.vectors + (cell * beam + rank) * n;
    if (back[0] < 0) {
      for (int d = lane; d < n; d += WARP) out[d] = 0.0f;
      continue;
    }
    const Index left = cell_of(spans, chart, first, back[0]) * beam + back[1];
    const Index right = cell_of(spans, chart, back[0] + 1, last) * beam + back[2];
    for (int d = lane; d < n; d += WARP)
      out[d] = parent_value(network, chart, left, right, first, back[0] - tree, last, d);
  }
}

// One thread for each tree.
KERNEL backtrack(Spans spans, Chart chart, BestTrees best, Index trees) {
  const Index tree = thread_index();
  if (tree >= trees) return;
  const Index begin = spans.leaf_offsets[tree], end = spans.leaf_offsets[tree + 1];
  const Index root = end - tree - 2, beam = chart.beam;
  if (end - begin < 2) return;
  best.entry[root] = cell_of(spans, chart, begin, end - 1) * beam;
  best.span[2 * root] = begin, best.span[2 * root + 1] = end - 1;
  for (Index merge = root; merge >= begin - tree; merge--) {
    const Index entry = best.entry[merge];
    const int* back = chart.back + 3 * (entry / beam * chart.depth + entry % beam);
    const int* span = best.span + 2 * merge;
    best.wrong[merge] = is_wrong(spans, span[0], span[1]);
    best.merge_of_edge[back[0] - tree] = merge;
    for (int side = 0; side < 2; side++) {
      const int first = side ? back[0] + 1 : span[0], last = side ? span[1] : back[0];
      const Index child = side ? merge - 1 : merge - (span[1] - back[0]);
      best.children[2 * merge + side] = first == last ? first : spans.leaves + child;
      if (first == last) continue;
      best.entry[child] = cell_of(spans, chart, first, last) * beam + back[1 + side];
      best.span[2 * child] = first, best.span[2 * child + 1] = last;
    }
  }
}
