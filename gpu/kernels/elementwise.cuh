#pragma once

#include "gpu/kernels/device.cuh"

namespace troupe::gpu {

inline constexpr int kElementsPerThread = 4;

/// This thread's share of `count` elements. Neighbouring threads get neighbouring elements.
__device__ inline void share_of(int64_t count, int64_t (&at)[kElementsPerThread]) {
  for (int i = 0; i < kElementsPerThread; ++i) {
    const int64_t index =
        (int64_t{blockIdx.x} * kElementsPerThread + i) * kBlockThreads + threadIdx.x;
    at[i] = index < count ? index : kNowhere;
  }
}

__global__ void pointwise(Pointwise job) {
  int64_t at[kElementsPerThread];
  share_of(job.count, at);
  float values[kElementsPerThread];
  float addends[kElementsPerThread] = {};
  load(job.from, at, values);
  if (job.addend.data != nullptr) load(job.addend, at, addends);
  for (int i = 0; i < kElementsPerThread; ++i) values[i] = fmaf(values[i], job.factor, addends[i]);
  store(job.sink, at, values);
}

void launch(const Pointwise& job, cudaStream_t stream) {
  start(pointwise, grid_of(ceil_div(job.count, kElementsPerThread)), stream, job);
}

__global__ void convert_variance(ConvertVariance job) {
  const uint32_t at = thread_index();
  if (at >= job.count) return;
  const float from = job.from[at];
  job.to[at] =
      job.from_variance ? 1 / sqrtf(from + job.epsilon) : fdimf(1 / (from * from), job.epsilon);
}

void launch(const ConvertVariance& job, cudaStream_t stream) {
  start(convert_variance, grid_of(job.count), stream, job);
}

template <class Rule>
__global__ void optimize(Optimize job, Rule rule) {
  int64_t at[kElementsPerThread];
  share_of(job.count, at);
  float gradients[kElementsPerThread];
  float values[kElementsPerThread];
  float states[kMaxStates][kElementsPerThread] = {};
  load_as<float>(job.values, at, values);
  for (int s = 0; s < Rule::kStates; ++s) load_as<float>(job.states[s], at, states[s]);
  load(job.gradient, at, gradients);
#pragma unroll
  for (int i = 0; i < kElementsPerThread; ++i) {
    float state[kMaxStates];
    for (int s = 0; s < kMaxStates; ++s) state[s] = states[s][i];
    rule.apply(__fmul_rn(gradients[i], job.gradient_scale), values[i], state);
    for (int s = 0; s < kMaxStates; ++s) states[s][i] = state[s];
  }
  store_as<float>(job.values, at, values);
  for (int s = 0; s < Rule::kStates; ++s) store_as<float>(job.states[s], at, states[s]);
  store(job.snapshot, at, values);
}

void launch(const Optimize& job, const UpdateRule& rule, cudaStream_t stream) {
  const Grid grid = grid_of(ceil_div(job.count, kElementsPerThread));
  std::visit([&]<class Rule>(const Rule& held) { start(optimize<Rule>, grid, stream, job, held); },
             rule);
}

template <class Word>
__device__ void copy_words(const Moves::Move& move, size_t first, size_t end) {
  const auto* from = static_cast<const Word*>(move.from);
  auto* to = static_cast<Word*>(move.to);
  const size_t stride = gridDim.x * kBlockThreads;
  for (size_t at = first + thread_index(); at < end; at += kElementsPerThread * stride) {
    Word words[kElementsPerThread];
    for (int i = 0; i < kElementsPerThread; ++i) {
      if (at + i * stride < end) words[i] = from[at + i * stride];
    }
    for (int i = 0; i < kElementsPerThread; ++i) {
      if (at + i * stride < end) to[at + i * stride] = words[i];
    }
  }
}

__global__ void move_bytes(const __grid_constant__ Moves job) {
  const Moves::Move move = job.moves[blockIdx.y];
  if (move.bytes == 0 && thread_index() == 0) *static_cast<const void**>(move.to) = move.from;
  const auto addresses =
      reinterpret_cast<uintptr_t>(move.to) | reinterpret_cast<uintptr_t>(move.from);
  const size_t words = addresses % sizeof(uint4) == 0 ? move.bytes / sizeof(uint4) : 0;
  copy_words<uint4>(move, 0, words);
  copy_words<uint8_t>(move, words * sizeof(uint4), move.bytes);
}

void launch(const Moves& job, cudaStream_t stream) {
  constexpr size_t kMaxThreads = 256 * kBlockThreads;
  size_t most_bytes = 1;
  for (const Moves::Move& move : job.moves) most_bytes = std::max(most_bytes, move.bytes);
  Grid grid =
      grid_of(std::min(ceil_div(most_bytes, kElementsPerThread * sizeof(uint4)), kMaxThreads));
  grid.blocks.y = job.count;
  start(move_bytes, grid, stream, job);
}

/// A block turns one square, through shared memory, so that reads and writes both run along rows.
__global__ void transpose(Transpose job) {
  constexpr int kSide = kWarpThreads;
  constexpr int kRows = kSide / kBlockWarps;
  __shared__ float square[kSide][kSide + 1];
  const int across = ceil_div(job.columns, kSide);
  const int top = blockIdx.x / across * kSide;
  const int left = blockIdx.x % across * kSide;
  const int lane = threadIdx.x % kSide;
  const int first = threadIdx.x / kSide * kRows;
  int at[kRows];
  float values[kRows];
  const auto locate = [&](int row, int column, int rows, int columns) {
    for (int i = 0; i < kRows; ++i) {
      at[i] = row + i < rows && column < columns ? (row + i) * columns + column : kNowhere;
    }
  };
  locate(top + first, left + lane, job.rows, job.columns);
  load(job.from, at, values);
  for (int i = 0; i < kRows; ++i) square[first + i][lane] = values[i];
  __syncthreads();
  for (int i = 0; i < kRows; ++i) values[i] = square[lane][first + i];
  locate(left + first, top + lane, job.columns, job.rows);
  store(job.to, at, values);
}

void launch(const Transpose& job, cudaStream_t stream) {
  const int squares = ceil_div(job.rows, kWarpThreads) * ceil_div(job.columns, kWarpThreads);
  start(transpose, {dim3(squares)}, stream, job);
}

}  // namespace troupe::gpu
