#pragma once

#include "gpu/kernels/device.cuh"

namespace troupe::gpu {

/// The pixel that this thread makes, and N of its channels, which share the index arithmetic.
template <int N>
struct Place {
  static Grid grid(const Images& images) {
    return grid_of(int64_t{images.pixels()} * ceil_div(images.channels, N));
  }

  __device__ explicit Place(const Images& images)
      : channels(images.channels), threads(ceil_div(channels, N)) {
    pixel = thread_index() / threads;
    channel = thread_index() % threads;
    const uint32_t line = uint32_t(pixel) / images.width;
    column = pixel - line * images.width;
    image = line / images.height;
    row = line - image * images.height;
  }

  /// The indices of the thread's channels at any pixel.
  __device__ void locate(int at_pixel, int (&at)[N]) const {
    for (int i = 0; i < N; ++i) {
      const int mine = channel + i * threads;
      at[i] = mine < channels ? at_pixel * channels + mine : kNowhere;
    }
  }

  int channels, threads;
  int pixel, image, row, column, channel;
};

inline constexpr int kPoolChannels = 4;

__global__ void gather(Gather job) {
  const Images& batch = job.batch;
  const Place<1> place(batch);
  if (place.image >= batch.count) return;
  const void* data_set = *job.data_set;
  const Pick pick = job.picks[place.image];
  const int row = pick.source_row(place.row);
  const int column = pick.source_column(place.column, batch.width);
  float value = 0;
  if (batch.contains(row, column)) {
    const int64_t pixel = (int64_t{pick.image} * batch.height + row) * batch.width + column;
    const int64_t at = pixel * batch.channels + place.channel;
    value = job.has_bytes ? static_cast<const uint8_t*>(data_set)[at]
                          : static_cast<const float*>(data_set)[at];
  }
  store(job.sink, thread_index(), value * job.factor);
}

void launch(const Gather& job, cudaStream_t stream) {
  start(gather, Place<1>::grid(job.batch), stream, job);
}

/// The cells of the window at `position` that are not padding.
__device__ inline Interval cells_inside(const Slide& slide, int position, int extent) {
  const int start = slide.source(position, 0);
  return {max(0, -start), min(slide.size, extent - start)};
}

__device__ inline int area(Interval rows, Interval columns) {
  return (rows.end - rows.first) * (columns.end - columns.first);
}

__global__ void pool(Pool job) {
  const auto& [window, in, out, groups] = job.sliding;
  const Place<kPoolChannels> place(out);
  if (place.image >= out.count) return;
  const Interval rows = cells_inside(window.rows, place.row, in.height);
  const Interval columns = cells_inside(window.columns, place.column, in.width);
  const bool is_max = job.winners != nullptr;
  const float share = 1.0F / area(rows, columns);
  int at[kPoolChannels];
  int winners[kPoolChannels] = {};
  float results[kPoolChannels];
  for (float& result : results) result = is_max ? -INFINITY : 0;
  for (int r = rows.first; r < rows.end; ++r) {
    for (int c = columns.first; c < columns.end; ++c) {
      const int row = window.rows.source(place.row, r);
      place.locate(in.pixel(place.image, row, window.columns.source(place.column, c)), at);
      float values[kPoolChannels];
      load(job.x, at, values);
      for (int i = 0; i < kPoolChannels; ++i) {
        if (!is_max) {
          results[i] += values[i] * share;
        } else if (beats(values[i], results[i])) {
          results[i] = values[i];
          winners[i] = r * window.columns.size + c;
        }
      }
    }
  }
  place.locate(place.pixel, at);
  store(job.sink, at, results);
  for (int i = 0; i < kPoolChannels; ++i) {
    if (is_max && at[i] != kNowhere) job.winners[at[i]] = winners[i];
  }
}

void launch(const Pool& job, cudaStream_t stream) {
  start(pool, Place<kPoolChannels>::grid(job.sliding.out), stream, job);
}

/// The cell of the window at (`row`, `column`) that lies over `place`.
template <int N>
__device__ int cell_over(const Place<N>& place, const Window& window, int row, int column) {
  return (place.row - window.rows.source(row, 0)) * window.columns.size + place.column -
         window.columns.source(column, 0);
}

__global__ void unpool(Unpool job) {
  const auto& [window, in, out, groups] = job.sliding;
  const Place<kPoolChannels> place(in);
  if (place.image >= in.count) return;
  const Interval rows = covering(window.rows, place.row, out.height);
  const Interval columns = covering(window.columns, place.column, out.width);
  int at[kPoolChannels];
  float sums[kPoolChannels] = {};
  for (int row = rows.first; row < rows.end; ++row) {
    for (int column = columns.first; column < columns.end; ++column) {
      place.locate(out.pixel(place.image, row, column), at);
      float dy[kPoolChannels];
      load(job.dy, at, dy);
      if (job.winners != nullptr) {
        float winners[kPoolChannels];
        load_as<uint8_t>(job.winners, at, winners);
        const float cell = cell_over(place, window, row, column);
        for (int i = 0; i < kPoolChannels; ++i) sums[i] += winners[i] == cell ? dy[i] : 0;
      } else {
        const float share = 1.0F / area(cells_inside(window.rows, row, in.height),
                                        cells_inside(window.columns, column, in.width));
        for (int i = 0; i < kPoolChannels; ++i) sums[i] += dy[i] * share;
      }
    }
  }
  place.locate(place.pixel, at);
  store(job.sink, at, sums);
}

void launch(const Unpool& job, cudaStream_t stream) {
  start(unpool, Place<kPoolChannels>::grid(job.sliding.in), stream, job);
}

__global__ void fold(Fold job) {
  constexpr int kAtOnce = 6;
  const auto& [window, in, out, groups] = job.sliding;
  const Place<1> place(in);
  if (place.image >= in.count) return;
  const Interval rows = covering(window.rows, place.row, out.height);
  const Interval columns = covering(window.columns, place.column, out.width);
  float sum = 0;
  for (int row = rows.first; row < rows.end; ++row) {
    for (int first = columns.first; first < columns.end; first += kAtOnce) {
      int at[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i) {
        const int cell = out.pixel(place.image, row, first + i) * window.cells() +
                         cell_over(place, window, row, first + i);
        at[i] = first + i < columns.end ? cell * in.channels + place.channel : kNowhere;
      }
      float terms[kAtOnce];
      load(job.patches, at, terms);
      for (const float term : terms) sum += term;
    }
  }
  store(job.sink, thread_index(), sum);
}

void launch(const Fold& job, cudaStream_t stream) {
  start(fold, Place<1>::grid(job.sliding.in), stream, job);
}

__global__ void reframe(Reframe job) {
  const Place<kPoolChannels> place(job.out);
  if (place.image >= job.out.count) return;
  const int row = place.row - job.shift_down;
  const int column = place.column - job.shift_right;
  int at[kPoolChannels];
  float values[kPoolChannels] = {};
  if (job.in.contains(row, column)) {
    place.locate(job.in.pixel(place.image, row, column), at);
    load(job.from, at, values);
  }
  place.locate(place.pixel, at);
  store(job.sink, at, values);
}

void launch(const Reframe& job, cudaStream_t stream) {
  start(reframe, Place<kPoolChannels>::grid(job.out), stream, job);
}

}  // namespace troupe::gpu
