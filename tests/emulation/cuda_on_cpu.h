// Runs a CUDA kernel's source on the CPU, to test its logic where there is no GPU.
// Blocks run one after another. A block's threads are fibers, resumed in a shuffled order, so a
// missing barrier usually shows as a wrong result. It says nothing of speed.
#undef _FORTIFY_SOURCE  // it forbids jumps between stacks
#include <setjmp.h>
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
struct Fiber { jmp_buf place; std::vector<char> stack; bool done; };
static std::vector<Fiber> fibers;
static jmp_buf scheduler;
static Barrier block, warps[32];
static unsigned long long lanes[1024], events;
static std::vector<float> dynamic_shared;
static std::function<void()> body;

// Unlike swapcontext, this makes no system call.
inline void pass(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

inline void release(Barrier& b) {
  events++;
  if (b.arrived >= b.expected) b.arrived = 0, b.round++;
}

inline void wait(Barrier& b) {
  int round = b.round;
  b.arrived++, release(b);
  while (b.round == round) pass(fibers[threadIdx.x].place, scheduler);
}

template <class T> T exchange(T value, unsigned lane) {
  unsigned warp = threadIdx.x / 32;
  memcpy(&lanes[threadIdx.x], &value, sizeof value), wait(warps[warp]);
  if (lane < 32) memcpy(&value, &lanes[warp * 32 + lane], sizeof value);
  return wait(warps[warp]), value;
}

inline void run_thread() {
  for (;;) {
    pass(fibers[threadIdx.x].place, scheduler);
    body();
    fibers[threadIdx.x].done = true;
    for (Barrier* b : {&block, &warps[threadIdx.x / 32]}) b->expected--, release(*b);
  }
}

inline void start(Fiber& f) {
  ucontext_t context;
  f.stack.resize(1 << 16), getcontext(&context);
  context.uc_stack = {f.stack.data(), 0, f.stack.size()}, context.uc_link = nullptr;
  makecontext(&context, run_thread, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

// False where the block's threads wait on each other for ever.
inline bool run_block(std::mt19937& random) {
  int threads = blockDim.x;
  block = {threads, 0, 0};
  for (int t = 0; t < threads; t++) {
    Fiber& f = fibers[t];
    warps[t / 32] = {std::min(32, threads - t / 32 * 32), 0, 0};
    if (f.stack.empty()) threadIdx.x = t, start(f);
    f.done = false;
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
            threadIdx.x = t, pass(scheduler, fibers[t].place);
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
    if (!run_block(random)) return fibers.clear(), 2;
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
