HELPER int common_ancestor(const int* parent, int a, int b) {
  if (a < 0 || b < 0) return max(a, b);
  while (a != b) {
    int higher = max(a, b);
    a = parent[min(a, b)], b = higher;
  }
  return a;
}

KERNEL common_ancestors(const int* parent, const int* pairs, int* out, Index count) {
  const Index i = thread_index();
  if (i < count) out[i] = common_ancestor(parent, pairs[2 * i], pairs[2 * i + 1]);
}

// One thread for each tree.
KERNEL tally(Hierarchy reference, const int* leaf_offsets, const float* sizes, const int* children,
             Tally out, Index trees) {
  const Index tree = thread_index();
  if (tree >= trees) return;
  for (int leaf = leaf_offsets[tree]; leaf < leaf_offsets[tree + 1]; leaf++) {
    const bool is_known = reference.group[leaf] >= 0;
    out.cover[leaf] = is_known ? leaf : -1;
    out.count[leaf] = reference.count[leaf];
    out.size[leaf] = out.major_size[leaf] = is_known ? sizes[leaf] : 0.0f;
    out.major[leaf] = reference.group[leaf];
  }
  for (Index merge = leaf_offsets[tree] - tree; merge < leaf_offsets[tree + 1] - tree - 1; merge++) {
    const Index node = leaf_offsets[trees] + merge;
    const int a = children[2 * merge], b = children[2 * merge + 1];
    out.cover[node] = common_ancestor(reference.parent, out.cover[a], out.cover[b]);
    out.count[node] = out.count[a] + out.count[b];
    out.size[node] = out.size[a] + out.size[b];
    const int larger = out.major_size[b] > out.major_size[a] ? b : a;
    out.major[node] = out.major[larger];
    out.major_size[node] = out.major[a] == out.major[b] ? out.major_size[a] + out.major_size[b]
                                                        : out.major_size[larger];
  }
}
