#pragma once

#include "gpu/kernels/device.cuh"

namespace troupe::gpu {

template <class Combine>
__device__ float across_warp(float value, Combine combine) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

__device__ inline float warp_sum(float value) {
  return across_warp(value, [](float a, float b) { return a + b; });
}

/// For each lane, the sum of its `value` over the block's warps.
__device__ inline float sum_over_warps(float value) {
  __shared__ float values[kBlockThreads];
  values[threadIdx.x] = value;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < kBlockWarps; ++warp) {
    sum += values[warp * kWarpThreads + threadIdx.x % kWarpThreads];
  }
  return sum;
}

/// Calls `visit` with the elements at `first`, `first + stride` and so on below `end`, and with
/// zeros to fill the last round.
template <class Visit>
__device__ void visit_strided(Elements from, int64_t first, int64_t stride, int64_t end,
                              Visit visit) {
  constexpr int kAtOnce = 16;
  for (; first < end; first += kAtOnce * stride) {
    int64_t at[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) {
      at[i] = first + i * stride < end ? first + i * stride : kNowhere;
    }
    float values[kAtOnce];
    load(from, at, values);
    for (const float value : values) visit(value);
  }
}

__global__ void column_sums(ColumnSums job) {
  const int column = blockIdx.x * kWarpThreads + threadIdx.x % kWarpThreads;
  const int64_t row = blockIdx.y * kBlockWarps + threadIdx.x / kWarpThreads;
  const int64_t width = job.columns;
  float sum[1] = {};
  if (column < width) {
    visit_strided(job.from, row * width + column, gridDim.y * kBlockWarps * width, job.rows * width,
                  [&](float value) { sum[0] += value; });
  }
  if (!merge_blocks(job.merge, blockIdx.x, blockIdx.y, sum)) return;
  const float total = sum_over_warps(sum[0]);
  if (threadIdx.x < kWarpThreads && column < width) job.to[column] = total;
}

void launch(const ColumnSums& job, cudaStream_t stream) {
  start(column_sums, {dim3(ceil_div(job.columns, kWarpThreads), job.merge.parts)}, stream, job);
}

__global__ void square_sum(const __grid_constant__ SquareSum job) {
  int index = 0;
  while (blockIdx.x >= job.tensors[index].blocks.end) ++index;
  const auto [elements, count, blocks] = job.tensors[index];
  float sum[1] = {};
  visit_strided(elements, thread_index() - blocks.first * kBlockThreads,
                (blocks.end - blocks.first) * kBlockThreads, count,
                [&](float value) { sum[0] += value * value; });
  if (!merge_blocks(job.merge, 0, blockIdx.x, sum)) return;
  const float total = warp_sum(sum_over_warps(sum[0]));
  if (threadIdx.x == 0) *job.to = job.adds ? *job.to + total : total;
}

void launch(const SquareSum& job, cudaStream_t stream) {
  start(square_sum, {dim3(job.merge.parts)}, stream, job);
}

/// One warp's view of one sample's scores.
struct Sample {
  const SampleLoss& job;
  int index;
  int lane;

  /// Calls visit(column, score) for this lane's columns.
  template <class Visit>
  __device__ void each(Visit visit) const {
    for (int k = lane; k < job.width; k += kWarpThreads) visit(k, load(job.scores, at(k)));
  }
  __device__ int at(int column) const { return index * job.width + column; }

  /// Stores the sum of loss(column, score), or else each slope(column, score).
  template <class LossTerm, class Slope>
  __device__ void finish(float weight, LossTerm loss, Slope slope) const {
    if (job.dlosses != nullptr) {
      return each([&](int k, float score) { store(job.to, {at(k)}, {weight * slope(k, score)}); });
    }
    float sum = 0;
    each([&](int k, float score) { sum += loss(k, score); });
    store(job.to, {lane == 0 ? index : kNowhere}, {warp_sum(sum)});
  }
};

__device__ inline void cross_entropy(const Sample& sample, float weight) {
  const int label = static_cast<const int32_t*>(sample.job.targets)[sample.index];
  float highest = -INFINITY;
  sample.each([&](int, float score) { highest = fmaxf(highest, score); });
  highest = across_warp(highest, [](float a, float b) { return fmaxf(a, b); });
  float exp_sum = 0;
  sample.each([&](int, float score) { exp_sum += formula::exp(score - highest); });
  exp_sum = warp_sum(exp_sum);
  sample.finish(
      weight,
      [&](int k, float score) {
        return k == label ? formula::cross_entropy(score, highest, exp_sum) : 0;
      },
      [&](int k, float score) {
        return formula::cross_entropy_slope(score, k == label, highest, exp_sum);
      });
}

__global__ void sample_loss(const __grid_constant__ SampleLoss job) {
  const Sample sample{job, int(blockIdx.x * kBlockWarps + threadIdx.x / kWarpThreads),
                      int(threadIdx.x % kWarpThreads)};
  if (sample.index >= job.samples) return;
  const float weight = job.dlosses != nullptr ? job.dlosses[sample.index] : 0;
  if (job.kind == LossKind::cross_entropy) return cross_entropy(sample, weight);
  const float* targets = static_cast<const float*>(job.targets) + sample.at(0);
  sample.finish(
      weight / job.width,
      [&](int k, float score) {
        return formula::pointwise_loss(job.kind, score, targets[k]) / job.width;
      },
      [&](int k, float score) {
        return formula::pointwise_loss_slope(job.kind, score, targets[k]);
      });
}

void launch(const SampleLoss& job, cudaStream_t stream) {
  start(sample_loss, grid_of(int64_t{job.samples} * kWarpThreads), stream, job);
}

}  // namespace troupe::gpu
