#pragma once

#include "gpu/kernels/reductions.cuh"
#include "runtime/graph/formulas/batch_norm.h"

namespace troupe::gpu {

/// The map from x to y in one channel.
struct ChannelTransform {
  ChannelTransform() = default;
  __device__ ChannelTransform(const Channels& in, int column)
      : mean(in.mean[column]),
        inverse_stddev(1 / formula::spread(in.variance[column], in.epsilon)),
        gain(in.scale[column] * inverse_stddev),
        shift(in.shift != nullptr ? in.shift[column] : 0),
        minimum(in.minimum),
        maximum(in.maximum) {}

  __device__ float apply(float x) const {
    return formula::apply(Function::clamp, formula::normalized(x - mean, gain, shift), minimum,
                          maximum);
  }
  /// The gradient before the clamp. Computing y again is faster than reading it.
  __device__ float mask_gradient(float x, float dy) const {
    return dy * formula::apply(Function::inside, formula::normalized(x - mean, gain, shift),
                               minimum, maximum);
  }

  float mean, inverse_stddev, gain, shift, minimum, maximum;
};

__global__ void channel_sums(const __grid_constant__ ChannelSums job) {
  constexpr int kAtOnce = 8;
  const Channels& in = job.in;
  const bool is_gradient = in.dy.data != nullptr;
  const int column = blockIdx.x * kWarpThreads + threadIdx.x % kWarpThreads;
  const int64_t stride = gridDim.y * kBlockWarps;
  const int64_t rows = column < in.columns ? in.rows : 0;
  ChannelTransform transform{};
  if (is_gradient && rows > 0) transform = {in, column};
  // Measured from one of the channel's own values, a variance does not drown in a large mean.
  const float centre = rows == 0 ? 0 : is_gradient ? transform.mean : load(in.x, column);
  float sums[2] = {};
  for (int64_t row = blockIdx.y * kBlockWarps + threadIdx.x / kWarpThreads; row < rows;
       row += kAtOnce * stride) {
    int64_t at[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i)
      at[i] = row + i * stride < rows ? (row + i * stride) * in.columns + column : kNowhere;
    float x[kAtOnce];
    float dy[kAtOnce] = {};
    load(in.x, at, x);
    if (is_gradient) load(in.dy, at, dy);
    for (int i = 0; i < kAtOnce; ++i) {
      const float deviation = at[i] == kNowhere ? 0 : x[i] - centre;
      const float weight = is_gradient ? transform.mask_gradient(x[i], dy[i]) : deviation;
      sums[0] += weight;
      sums[1] += weight * deviation;
    }
  }
  if (!merge_blocks(job.merge, blockIdx.x, blockIdx.y, sums)) return;
  const float total = sum_over_warps(sums[0]);
  __syncthreads();
  const float moment = sum_over_warps(sums[1]);
  if (threadIdx.x >= kWarpThreads || rows == 0) return;
  if (is_gradient) {
    in.dshift[column] = total;
    in.dscale[column] = moment * transform.inverse_stddev;
  } else {
    const float offset = total / rows;
    in.mean[column] = centre + offset;
    in.variance[column] = fdimf(moment / rows, offset * offset);
  }
}

void launch(const ChannelSums& job, cudaStream_t stream) {
  start(channel_sums, {dim3(ceil_div(job.in.columns, kWarpThreads), job.merge.parts)}, stream, job);
}

inline constexpr int kNormalizedRowsPerThread = 8;

/// A thread takes several rows of one channel, so that it computes that channel's factors once.
__global__ void normalize_channels(const __grid_constant__ NormalizeChannels job) {
  constexpr int kRowCount = kNormalizedRowsPerThread;
  const Channels& in = job.in;
  const int column = thread_index() % in.columns;
  const uint32_t first_row = thread_index() / in.columns * kRowCount;
  if (first_row >= in.rows) return;
  int at[kRowCount];
  for (int i = 0; i < kRowCount; ++i)
    at[i] = first_row + i < in.rows ? int(first_row + i) * in.columns + column : kNowhere;
  float values[kRowCount];
  load(in.x, at, values);
  if (in.dy.data != nullptr) {
    float dy[kRowCount];
    load(in.dy, at, dy);
    const ChannelTransform transform(in, column);
    const float mean_gradient = in.dshift[column] / in.rows;
    const float variance_term = in.dscale[column] * transform.inverse_stddev / in.rows;
    for (int i = 0; i < kRowCount; ++i) {
      values[i] = formula::normalized_gradient(transform.mask_gradient(values[i], dy[i]),
                                               values[i] - transform.mean, transform.gain,
                                               mean_gradient, variance_term);
    }
  } else {
    const ChannelTransform transform(in, column);
    for (float& value : values) value = transform.apply(value);
  }
  store(job.sink, at, values);
}

void launch(const NormalizeChannels& job, cudaStream_t stream) {
  const int64_t row_groups = ceil_div(int64_t{job.in.rows}, kNormalizedRowsPerThread);
  start(normalize_channels, grid_of(row_groups * job.in.columns), stream, job);
}

}  // namespace troupe::gpu
