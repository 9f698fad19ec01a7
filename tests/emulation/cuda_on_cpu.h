// Runs a CUDA kernel's source on the CPU, to test its logic where there is no GPU.
// Blocks run one after another. A block's threads are fibers, resumed in a shuffled order, so a
// missing barrier usually shows as a wrong result. It says nothing of speed.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __expf expf
#define __fdividef(a, b) ((a) / (b))
using std::max, std::min;

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace cpu {
struct Barrier { int expected, arrived, round; };
struct Fiber { ucontext_t context; std::vector<char> stack; bool done; };
static std::vector<Fiber> fibers;
static ucontext_t scheduler;
static Barrier block, warps[32];
static unsigned long long lanes[1024], events;
static std::vector<float> dynamic_shared;
static std::function<void()> body;

inline void release(Barrier& b) {
  events++;
  if (b.arrived >= b.expected) b.arrived = 0, b.round++;
}

inline void wait(Barrier& b) {
  int round = b.round;
  b.arrived++, release(b);
  while (b.round == round) swapcontext(&fibers[threadIdx.x].context, &scheduler);
}

template <class T> T exchange(T value, unsigned lane) {
  unsigned warp = threadIdx.x / 32;
  memcpy(&lanes[threadIdx.x], &value, sizeof value), wait(warps[warp]);
  if (lane < 32) memcpy(&value, &lanes[warp * 32 + lane], sizeof value);
  return wait(warps[warp]), value;
}

inline void run_thread() {
  body();
  fibers[threadIdx.x].done = true;
  for (Barrier* b : {&block, &warps[threadIdx.x / 32]}) b->expected--, release(*b);
}

// False where the block's threads wait on each other for ever.
inline bool run_block(std::mt19937& random) {
  int threads = blockDim.x;
  block = {threads, 0, 0};
  for (int t = 0; t < threads; t++) {
    Fiber& f = fibers[t];
    warps[t / 32] = {std::min(32, threads - t / 32 * 32), 0, 0};
    f.stack.resize(1 << 16), f.done = false, getcontext(&f.context);
    f.context.uc_stack = {f.stack.data(), 0, f.stack.size()}, f.context.uc_link = &scheduler;
    makecontext(&f.context, run_thread, 0);
  }
  std::vector<int> order((threads + 31) / 32);
  std::iota(order.begin(), order.end(), 0);
  while (block.expected) {
    auto before_round = events;
    std::shuffle(order.begin(), order.end(), random);
    for (int warp : order)  // each warp runs as far ahead as it can
      for (auto before = events - 1; before != events;) {
        before = events;
        for (int lane = 0, mix = random() % 32; lane < 32; lane++)
          if (int t = warp * 32 + (lane ^ mix); t < threads && !fibers[t].done)
            threadIdx.x = t, swapcontext(&scheduler, &fibers[t].context);
      }
    if (events == before_round) return false;
  }
  return true;
}

template <class... A, size_t... I> void call(void (*kernel)(A...), void** args, std::index_sequence<I...>) {
  kernel(*static_cast<A*>(args[I])...);
}

template <class... A> int launch(void (*kernel)(A...), unsigned grid, unsigned threads, int shared, int count, void** args, const long* sizes) {
  const std::vector<long> wanted{long(sizeof(A))...};
  if (!std::equal(sizes, sizes + count, wanted.begin(), wanted.end())) return 1;
  std::mt19937 random(0);
  gridDim = {grid, 1, 1}, blockDim = {threads, 1, 1}, fibers.resize(threads);
  body = [=] { call(kernel, args, std::index_sequence_for<A...>{}); };
  for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++) {
    dynamic_shared.assign(shared / sizeof(float), NAN);
    if (!run_block(random)) return 2;
  }
  return 0;
}
}  // namespace cpu

inline void __syncthreads() { cpu::wait(cpu::block); }
inline void __syncwarp(unsigned = ~0u) { cpu::wait(cpu::warps[threadIdx.x / 32]); }
template <class T> T __shfl_xor_sync(unsigned, T v, int mask) { return cpu::exchange(v, threadIdx.x % 32 ^ mask); }
template <class T> T atomicAdd(T* at, T v) { return std::exchange(*at, *at + v); }
inline int __float_as_int(float x) { int bits; return memcpy(&bits, &x, 4), bits; }
inline float __int_as_float(int bits) { float x; return memcpy(&x, &bits, 4), x; }
