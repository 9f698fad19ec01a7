// Shared by all kernels. The structs and constants of records.py are declared before this.
// The Numba function of the same name documents each kernel's arguments.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define HELPER __device__ __forceinline__

using Index = long long;  // offsets into arrays of vectors pass 2^31
constexpr int WARP = 32;

HELPER Index thread_index() { return Index(blockIdx.x) * THREADS + threadIdx.x; }
HELPER Index thread_total() { return Index(gridDim.x) * THREADS; }

// What a kernel gives for an index out of range, since raising an error would take a sync.
HELPER float not_a_number() { return __int_as_float(0x7fc00000); }

HELPER float warp_sum(float x) {
  for (int distance = WARP / 2; distance; distance >>= 1)
    x += __shfl_xor_sync(0xffffffffu, x, distance);
  return x;
}

HELPER float fast_tanh(float x) { return 1.0f - __fdividef(2.0f, __expf(2.0f * x) + 1.0f); }
HELPER float squash(float x, float gain) { return 1.0f - gain + gain * fast_tanh(gain * x); }

// The derivative of squash, from its value.
HELPER float slope(float p, float gain) {
  float centered = p - (1.0f - gain);
  return gain * gain - centered * centered;
}

// x times a column of a matrix. Neighboring threads take neighboring columns, so loads coalesce.
HELPER float column_product(const float* x, const float* column, int rows, int columns) {
  float sum = 0.0f;
#pragma unroll 8
  for (int k = 0; k < rows; k++) sum += x[k] * column[Index(k) * columns];
  return sum;
}
