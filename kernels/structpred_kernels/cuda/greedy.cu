// A whole greedy parse in one launch, one block for each graph. All state is in global memory,
// so any width and size fits. Thread 0 keeps the lists, the hash table and the heap. The warps
// share out the queue of pairs to score, and all threads compose and project each parent.
constexpr long long NO_KEY = -9223372036854775807LL - 1;
constexpr int LOW = 2147483647;

struct Shape {
  float values[GEOMETRY_FEATURES];
};

struct Parse {
  const Network& network;
  const Graphs& graphs;
  const Hierarchy& reference;
  const Regions& regions;
  const Links& links;
  const Merges& merges;
  const Pairs& pairs;
  const Index leaves, n;
  const int tree, begin, end;  // the graph's edges

  // ---- Finding edges by their ends and by their scores

  HELPER int* bucket(int a, int b) const {
    unsigned mixed = (unsigned(min(a, b)) * 40503u + unsigned(max(a, b))) * 2654435761u;
    return links.bucket + begin + ((Index(mixed) * (end - begin)) >> 32);
  }

  HELPER void insert(int edge) const {
    int* head = bucket(links.end[2 * edge], links.end[2 * edge + 1]);
    links.collision[edge] = *head, *head = edge;
  }

  HELPER void remove(int edge) const {
    int* place = bucket(links.end[2 * edge], links.end[2 * edge + 1]);
    while (*place != edge) place = links.collision + *place;
    *place = links.collision[edge];
  }

  HELPER int find(int a, int b) const {
    int edge = *bucket(a, b);
    for (; edge >= 0; edge = links.collision[edge]) {
      int u = links.end[2 * edge], v = links.end[2 * edge + 1];
      if ((u == a && v == b) || (u == b && v == a)) break;
    }
    return edge;
  }

  HELPER long long key_of(int edge) const {
    bool wrong = is_wrong(links.end[2 * edge], links.end[2 * edge + 1]);
    int bits = __float_as_int(links.score[edge] + (wrong ? graphs.wrong : 0.0f));
    return (long long)(bits < 0 ? bits ^ LOW : bits) * (1LL << 32) + (LOW - edge);
  }

  HELPER void rank(int edge, long long key) const {
    long long* heap = links.heap + 2 * begin;
    for (int place = end - begin + edge - begin; place >= 1 && heap[place] != key; place >>= 1) {
      heap[place] = key;
      if (heap[place ^ 1] > key) key = heap[place ^ 1];
    }
  }

  HELPER int best() const {
    if (begin == end || links.heap[2 * begin + 1] == NO_KEY) return -1;
    return LOW - int(links.heap[2 * begin + 1] & LOW);
  }

  // ---- The network on the two regions of an edge

  HELPER bool is_wrong(int a, int b) const {
    int first = regions.assembling[a], second = regions.assembling[b];
    return first != VOID && second != VOID && (first != second || first < 0);
  }

  HELPER float left_share(int a, int b) const {
    return regions.size[a] / (regions.size[a] + regions.size[b]);
  }

  HELPER Shape geometry(int half) const {
    int a = links.end[half], b = links.end[half ^ 1];
    float boundary = links.boundary[half >> 1];
    return {{regions.log_size[a], regions.log_size[b], LOG_SCALE * logf(boundary),
             boundary / fmaxf(regions.perimeter[a], boundary),
             boundary / fmaxf(regions.perimeter[b], boundary)}};
  }

  // One dimension of p, with the region at `half` as the left child.
  HELPER float compose(int half, const Shape& shape, int d) const {
    float x = regions.projected[links.end[half] * 2 * n + d] +
              regions.projected[links.end[half ^ 1] * 2 * n + n + d] +
              links.context[(half >> 1) * n + d];
    for (int k = 0; k < GEOMETRY_FEATURES; k++) x += shape.values[k] * network.geometry[k * n + d];
    return squash(x, network.gain);
  }

  HELPER float score_one_way(int half, int lane) const {
    const Shape shape = geometry(half);
    float sum = 0.0f;
    for (int d = lane; d < n; d += WARP) sum += network.score[d] * compose(half, shape, d);
    return warp_sum(sum);
  }

  // A warp pools and scores a queued edge. A lane reads only the dimensions that it wrote.
  HELPER void score(int place, Index pair, int lane) const {
    const int edge = links.queue[2 * place], donor = links.queue[2 * place + 1];
    if (donor >= 0) {
      float share = links.boundary[donor] / links.boundary[edge];
      for (int d = lane; d < n; d += WARP) {
        float& pooled = links.context[edge * n + d];
        pooled += share * (links.context[donor * n + d] - pooled);
      }
    }
    const float forward = score_one_way(2 * edge, lane);
    const float backward = graphs.ordered ? forward : score_one_way(2 * edge + 1, lane);
    const int half = 2 * edge + (backward > forward);
    if (lane == 0) links.score[edge] = half & 1 ? backward : forward, links.left_half[edge] = half;
    if (graphs.recording && pair < pairs.offsets[tree + 1]) record(half, donor, pair, lane);
  }

  HELPER void record(int half, int donor, Index pair, int lane) const {
    const int edge = half >> 1, a = links.end[half], b = links.end[half ^ 1];
    const Shape shape = geometry(half);
    for (int d = lane; d < n; d += WARP) pairs.hidden[pair * n + d] = compose(half, shape, d);
    if (lane) return;
    for (int k = 0; k < GEOMETRY_FEATURES; k++)
      pairs.geometry[pair * GEOMETRY_FEATURES + k] = shape.values[k];
    pairs.children[2 * pair] = regions.node[a], pairs.children[2 * pair + 1] = regions.node[b];
    pairs.span[2 * pair] = regions.span[2 * a], pairs.span[2 * pair + 1] = regions.span[2 * b + 1];
    pairs.left_share[pair] = left_share(a, b), pairs.boundary[pair] = links.boundary[edge];
    pairs.node[pair] = pairs.successor[pair] = -1;
    if (links.pair[edge] >= 0) pairs.successor[links.pair[edge]] = pair;
    if (donor >= 0) pairs.successor[links.pair[donor]] = pair;
    links.pair[edge] = pair;
  }

  // One dimension of the children's mean.
  HELPER float mean(int a, int b, int d) const {
    float share = left_share(a, b);
    return share * merges.vectors[regions.node[a] * n + d] +
           (1.0f - share) * merges.vectors[regions.node[b] * n + d];
  }

  // ---- Bookkeeping, by thread 0

  HELPER void attach(int half) const {
    int slot = links.end[half];
    links.next[half] = regions.head[slot], regions.head[slot] = half;
    regions.degree[slot]++;
  }

  HELPER void drop(int edge) const {
    rank(edge, NO_KEY);
    for (int half = 2 * edge; half < 2 * edge + 2; half++)
      regions.degree[links.end[half]]--, links.end[half] = -1;
  }

  HELPER int newest(int edge) const {
    return max(regions.node[links.end[2 * edge]], regions.node[links.end[2 * edge + 1]]);
  }

  HELPER int enqueue(int place, int edge, int donor) const {
    links.queue[2 * place] = edge, links.queue[2 * place + 1] = donor;
    links.scored_after[edge] = newest(edge);
    return place + 1;
  }

  HELPER int assembling(int a, int b) const {
    int first = regions.assembling[a], second = regions.assembling[b];
    if (first == VOID || second == VOID) return max(first, second);
    if (is_wrong(a, b)) return WRONG;
    bool finished = regions.count[a] + regions.count[b] == reference.count[first];
    return finished ? reference.parent[first] : first;
  }

  // Moves the edges of `gone` to `kept` and queues them. Returns the queue's end.
  HELPER int inherit(int kept, int gone) const {
    int place = begin;
    for (int half = regions.head[gone], following; half >= 0; half = following) {
      following = links.next[half];
      if (links.end[half] < 0) continue;
      const int edge = half >> 1;
      remove(edge);
      const int twin = find(kept, links.end[half ^ 1]);
      if (twin < 0) {
        links.end[half] = kept;
        attach(half), insert(edge);
        place = enqueue(place, edge, -1);
      } else {
        links.boundary[twin] += links.boundary[edge];
        drop(edge);
        place = enqueue(place, twin, edge);
      }
    }
    return place;
  }

  HELPER int enqueue_stale(int slot, int place) const {
    for (int* link = regions.head + slot; *link >= 0;) {
      const int half = *link;
      if (links.end[half] < 0) {
        *link = links.next[half];
        continue;
      }
      if (links.scored_after[half >> 1] < regions.node[slot]) place = enqueue(place, half >> 1, -1);
      link = links.next + half;
    }
    regions.rescored_size[slot] = regions.size[slot];
    return place;
  }

  // Makes one region of `a` and `b`, and queues the pairs to score. Returns the queue's end.
  HELPER int unite(int edge, int a, int b, int kept, int merge) const {
    const int gone = a + b - kept, node = leaves + merge, state = assembling(a, b);
    const bool regrouped = state != regions.assembling[kept] && graphs.wrong != 0.0f;
    merges.children[2 * merge] = regions.node[a], merges.children[2 * merge + 1] = regions.node[b];
    merges.scores[merge] = links.score[edge], merges.wrong[merge] = is_wrong(a, b);
    if (graphs.recording && links.pair[edge] >= 0) pairs.node[links.pair[edge]] = node;
    regions.node[kept] = node, regions.node[gone] = -1, regions.assembling[kept] = state;
    regions.span[2 * kept] = min(regions.span[2 * a], regions.span[2 * b]);
    regions.span[2 * kept + 1] = max(regions.span[2 * a + 1], regions.span[2 * b + 1]);
    regions.count[kept] += regions.count[gone], regions.size[kept] += regions.size[gone];
    regions.log_size[kept] = LOG_SCALE * logf(regions.size[kept]);
    regions.perimeter[kept] += regions.perimeter[gone] - 2.0f * links.boundary[edge];
    remove(edge), drop(edge);
    const int place = inherit(kept, gone);
    const bool regrown = regions.size[kept] >= REGROWTH * regions.rescored_size[kept];
    const bool exact = regions.degree[kept] <= graphs.exact_degree;
    return exact || regrown || regrouped ? enqueue_stale(kept, place) : place;
  }

  // ---- Steps of the whole block

  HELPER void start() const {
    const Index first = graphs.leaf_offsets[tree], stop = graphs.leaf_offsets[tree + 1];
    for (int leaf = first + threadIdx.x; leaf < stop; leaf += THREADS) {
      regions.node[leaf] = regions.span[2 * leaf] = regions.span[2 * leaf + 1] = leaf;
      regions.count[leaf] = regions.assembling[leaf] != VOID;
      regions.head[leaf] = -1, regions.degree[leaf] = 0, regions.perimeter[leaf] = 0.0f;
      regions.rescored_size[leaf] = regions.size[leaf];
      regions.log_size[leaf] = LOG_SCALE * logf(regions.size[leaf]);
    }
    if (graphs.ordered)
      for (Index i = first * 2 * n + threadIdx.x; i < stop * 2 * n; i += THREADS)
        regions.projected[i] += graphs.outer[i];
    for (int edge = begin + threadIdx.x; edge < end; edge += THREADS) {
      links.bucket[edge] = links.pair[edge] = -1;
      links.heap[2 * edge] = links.heap[2 * edge + 1] = NO_KEY;
    }
    __syncthreads();
    if (threadIdx.x == 0)
      for (int edge = begin; edge < end; edge++) {
        insert(edge), enqueue(edge, edge, -1);
        for (int half = 2 * edge; half < 2 * edge + 2; half++)
          attach(half), regions.perimeter[links.end[half]] += links.boundary[edge];
      }
    __syncthreads();
  }

  // Scores the queue and ranks it. Thread 0 alone may go on without a barrier.
  HELPER void score_queue(int queue_end, Index& scored) const {
    const Index first_pair = graphs.recording ? pairs.offsets[tree] + scored : 0;
    for (int place = begin + threadIdx.x / WARP; place < queue_end; place += THREADS / WARP)
      score(place, first_pair + place - begin, threadIdx.x % WARP);
    scored += queue_end - begin;
    __syncthreads();
    if (threadIdx.x == 0)
      for (int place = begin; place < queue_end; place++)
        rank(links.queue[2 * place], key_of(links.queue[2 * place]));
  }

  HELPER void merge_across(int edge, int merge, int& queue_end) const {
    const int half = links.left_half[edge], a = links.end[half], b = links.end[half ^ 1];
    const int kept = regions.degree[a] >= regions.degree[b] ? a : b;
    const Index first = regions.span[2 * a], last = regions.span[2 * b + 1];
    const Shape shape = geometry(half);
    float* parent = merges.vectors + (leaves + merge) * n;
    for (int d = threadIdx.x; d < n; d += THREADS) {
      float p = compose(half, shape, d);
      parent[d] = p + network.carry * (mean(a, b, d) - p);
    }
    __syncthreads();
    // The first warp keeps the books while the others project the parent.
    if (threadIdx.x == 0) queue_end = unite(edge, a, b, kept, merge);
    if (threadIdx.x >= WARP)
      for (int c = threadIdx.x - WARP; c < 2 * n; c += THREADS - WARP) {
        float outer = graphs.ordered ? graphs.outer[(c < n ? first : last) * 2 * n + c] : 0.0f;
        regions.projected[kept * 2 * n + c] =
            outer + column_product(parent, network.compose + c, n, 2 * n);
      }
    __syncthreads();
  }

  // In the order of their lowest leaves.
  HELPER void join_components(int merge) const {
    const int first = graphs.leaf_offsets[tree], stop = graphs.leaf_offsets[tree + 1];
    int *slots = regions.head, root = -1;
    for (int leaf = first + threadIdx.x; leaf < stop; leaf += THREADS) slots[leaf] = -1;
    __syncthreads();
    for (int slot = first + threadIdx.x; slot < stop; slot += THREADS)
      if (regions.node[slot] >= 0) slots[regions.span[2 * slot]] = slot;
    __syncthreads();
    for (int leaf = first; leaf < stop; leaf++) {
      const int slot = slots[leaf];
      if (slot < 0) continue;
      if (root >= 0) {
        for (int d = threadIdx.x; d < n; d += THREADS)
          merges.vectors[(leaves + merge) * n + d] = mean(root, slot, d);
        __syncthreads();
        if (threadIdx.x == 0) {
          merges.children[2 * merge] = regions.node[root];
          merges.children[2 * merge + 1] = regions.node[slot];
          merges.scores[merge] = __int_as_float(0xff800000), merges.wrong[merge] = 0;  // -inf
          regions.node[slot] = leaves + merge, regions.size[slot] += regions.size[root];
        }
        __syncthreads();
        merge++;
      }
      root = slot;
    }
  }
};

// `tallies` is [trees, 2]. In recording it gets how many pairs were scored, and how many had room.
KERNEL greedy(Network network, Graphs graphs, Hierarchy reference, Regions regions, Links links,
              Merges merges, Pairs pairs, int* tallies, Index leaves) {
  __shared__ int queue_end, chosen, is_stale;
  const int tree = blockIdx.x, begin = graphs.edge_offsets[tree], end = graphs.edge_offsets[tree + 1];
  const Parse parse{network, graphs, reference, regions, links, merges, pairs,
                    leaves,  network.width, tree, begin, end};
  if (threadIdx.x == 0) queue_end = end;
  parse.start();
  Index scored = 0;
  const int last_merge = graphs.leaf_offsets[tree + 1] - tree - 2;
  for (int merge = graphs.leaf_offsets[tree] - tree; merge <= last_merge; merge++) {
    parse.score_queue(queue_end, scored);
    if (threadIdx.x == 0) {
      chosen = parse.best();
      is_stale = chosen >= 0 && links.scored_after[chosen] < parse.newest(chosen);
      if (is_stale) parse.enqueue(begin, chosen, -1);
    }
    __syncthreads();
    if (chosen < 0) {
      parse.join_components(merge);
      break;
    }
    // One of a large region's stale pairs is taken, but scored afresh first.
    if (is_stale) parse.score_queue(begin + 1, scored);
    parse.merge_across(chosen, merge, queue_end);
  }
  if (threadIdx.x == 0 && graphs.recording)
    tallies[2 * tree] = scored, tallies[2 * tree + 1] = pairs.offsets[tree + 1] - pairs.offsets[tree];
}

// Copies each tree's pairs, one block for each, to where `to.offsets` puts them.
KERNEL close_gaps(Pairs from, Pairs to, Index n) {
  const Index source = from.offsets[blockIdx.x], target = to.offsets[blockIdx.x];
  const Index count = to.offsets[blockIdx.x + 1] - target;
  auto copy = [=](auto* out, const auto* in, Index width) {
    for (Index i = threadIdx.x; i < count * width; i += THREADS)
      out[target * width + i] = in[source * width + i];
  };
  copy(to.children, from.children, 2), copy(to.node, from.node, 1), copy(to.hidden, from.hidden, n);
  copy(to.span, from.span, 2), copy(to.geometry, from.geometry, GEOMETRY_FEATURES);
  copy(to.left_share, from.left_share, 1), copy(to.boundary, from.boundary, 1);
  for (Index i = threadIdx.x; i < count; i += THREADS) {
    const int successor = from.successor[source + i];
    to.successor[target + i] = successor < 0 ? -1 : successor - source + target;
  }
}
