#pragma once

#include "gpu/check.h"
#include "gpu/kernels/kernels.h"
#include "runtime/graph/formulas/dropout.h"

// What the kernels share. A thread works on a few elements at once, so that their loads are in
// flight together.
namespace troupe::gpu {

/// The index of an element that lies outside the tensor. It reads as zero and is not written.
inline constexpr int kNowhere = -1;

template <class T, class Index, int N>
__device__ void load_as(const void* data, const Index (&at)[N], float (&values)[N]) {
  T stored[N];
  for (int i = 0; i < N; ++i) stored[i] = at[i] < 0 ? T{} : static_cast<const T*>(data)[at[i]];
  for (int i = 0; i < N; ++i) values[i] = static_cast<float>(stored[i]);
}

template <class T, class Index, int N>
__device__ void store_as(void* data, const Index (&at)[N], const float (&values)[N]) {
  for (int i = 0; i < N; ++i) {
    if (at[i] >= 0) static_cast<T*>(data)[at[i]] = T(values[i]);
  }
}

template <class Index, int N>
__device__ void load(Elements from, const Index (&at)[N], float (&values)[N]) {
  if (from.dtype == DType::bf16) return load_as<BFloat16>(from.data, at, values);
  load_as<float>(from.data, at, values);
}

template <class Index, int N>
__device__ void store(Elements to, const Index (&at)[N], const float (&values)[N]) {
  if (to.dtype == DType::bf16) return store_as<BFloat16>(to.data, at, values);
  store_as<float>(to.data, at, values);
}

__device__ inline float load(Elements from, int at) {
  float value[1];
  load(from, {at}, value);
  return value[0];
}

__device__ inline void store(Elements to, int at, float value) {
  const float values[1] = {value};
  store(to, {at}, values);
}

// Not inlined, so that the rarer activations do not swell every kernel.
__device__ __noinline__ float any_activation(Activation kind, float x) {
  return formula::activate(kind, x);
}

__device__ __noinline__ float any_slope(Activation kind, float at) {
  return formula::slope(kind, at);
}

template <class Index, int N>
__device__ void store(const Sink& sink, const Index (&at)[N], float (&values)[N]) {
  constexpr Activation kRelu = Activation::relu;
  if (sink.bias != nullptr) {
    for (int i = 0; i < N; ++i) values[i] += sink.bias[uint32_t(at[i]) % uint32_t(sink.columns)];
  }
  if (sink.activation == kRelu) {
    for (float& value : values) value = formula::activate(kRelu, value);
  } else if (sink.activation != Activation::identity) {
    for (float& value : values) value = any_activation(sink.activation, value);
  }
  if (sink.slope_at.data != nullptr) {
    float points[N];
    load(sink.slope_at, at, points);
    for (int i = 0; i < N; ++i) {
      values[i] *=
          sink.slope == kRelu ? formula::slope(kRelu, points[i]) : any_slope(sink.slope, points[i]);
    }
  }
  if (sink.dropout_key != nullptr) {
    const formula::DropoutMask mask(sink.dropout_key, sink.dropout_stream, sink.dropout_rate);
    for (int i = 0; i < N; ++i) values[i] *= mask.factor(at[i]);
  }
  store(sink.to, at, values);
}

__device__ inline void store(const Sink& sink, int at, float value) {
  float values[1] = {value};
  store(sink, {at}, values);
}

/// Whether `candidate` takes a maximum from `best`. NaN does, so that a broken batch is noticed.
__device__ inline bool beats(float candidate, float best) {
  return candidate > best || candidate != candidate;
}

/// Adds up each thread's `sums` over the blocks of a group, as a tree. Whichever block reaches a
/// fork last carries on, so none waits. Returns true in the one block that ends with the totals.
template <int N>
__device__ bool merge_blocks(const Merge& merge, int group, int part, float (&sums)[N]) {
  constexpr int kSize = N * kBlockThreads;
  float* partials = merge.partials + size_t{2} * group * merge.parts * kSize + threadIdx.x;
  uint32_t* tickets = merge.tickets + group * merge.parts;
  for (int parts = merge.parts; parts > 1;) {
    for (int i = 0; i < N; ++i) partials[part * kSize + i * kBlockThreads] = sums[i];
    const int fork = part / Merge::kFanIn;
    const int first = fork * Merge::kFanIn;
    const uint32_t last = min(Merge::kFanIn, parts - first) - 1;
    __syncthreads();
    bool is_last = false;
    if (threadIdx.x == 0) {
      __threadfence();
      is_last = atomicInc(&tickets[fork], last) == last;
      __threadfence();
    }
    if (!__syncthreads_or(is_last)) return false;

    for (float& sum : sums) sum = 0;
#pragma unroll
    for (int other = 0; other < Merge::kFanIn; ++other) {
      const float* partial = partials + (first + other) * kSize;
      for (int i = 0; i < N; ++i)
        sums[i] += other <= last ? __ldcg(partial + i * kBlockThreads) : 0;
    }
    partials += parts * kSize;
    parts = ceil_div(parts, Merge::kFanIn);
    tickets += parts;
    part = fork;
  }
  return true;
}

__device__ inline uint32_t thread_index() { return blockIdx.x * kBlockThreads + threadIdx.x; }

struct Grid {
  dim3 blocks;
  int threads = kBlockThreads;
  size_t shared_bytes = 0;
};

inline Grid grid_of(int64_t threads) { return {dim3(ceil_div(threads, kBlockThreads))}; }

template <class... Args>
void start(void (*kernel)(Args...), const Grid& grid, cudaStream_t stream, const Args&... args) {
  const cudaLaunchConfig_t config{grid.blocks, dim3(grid.threads), grid.shared_bytes, stream};
  check(cudaLaunchKernelEx(&config, kernel, args...), "launching a kernel");
}

}  // namespace troupe::gpu
