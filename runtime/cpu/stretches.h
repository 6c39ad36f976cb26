#pragma once

#include <array>
#include <utility>

#include "runtime/cpu/kernel.h"

// A stretch of elements at a time moves through f32 rooms that stay in the cache, so that any mix
// of types and strides needs only a few loops.
namespace troupe::cpu {

inline constexpr int64_t kStretch = 512;

/// Calls run(done so far, place in the tensor, count) for each part of a row of the view.
template <class Run>
[[gnu::always_inline]] inline void for_each_run(const Strided& view, int64_t first, int64_t count,
                                                Run run) {
  std::array<int64_t, Strided::kMaxRank> index{};
  int64_t place = view.offset;
  for (int axis = 0; axis < view.rank; first /= view.extents[axis++])
    place += (index[axis] = first % view.extents[axis]) * view.steps[axis];
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(view.extents[0] - index[0], count - done);
    run(done, place, length);
    done += length;
    place -= std::exchange(index[0], 0) * view.steps[0];
    for (int axis = 1; axis < view.rank; ++axis) {
      place += view.steps[axis];
      if (++index[axis] < view.extents[axis]) break;
      place -= std::exchange(index[axis], 0) * view.steps[axis];
    }
  }
}

struct Operand {
  Strided view;
  DType dtype;

  bool is_plain() const { return view.is_contiguous() && dtype == DType::f32; }

  /// Whether every stretch has the same numbers.
  bool repeats() const {
    const bool is_row =
        std::all_of(view.steps + 1, view.steps + view.rank, [](int64_t step) { return step == 0; });
    return is_row && (view.steps[0] == 0 || kStretch % view.extents[0] == 0);
  }

  /// Where the numbers are: in `room`, or in the tensor itself.
  const float* load(Target target, const std::byte* data, int64_t first, int64_t count,
                    float* room) const {
    if (is_plain()) return reinterpret_cast<const float*>(data) + view.offset + first;
    with_float_type(dtype, [&]<class T>(T) {
      run_vectorized(target, [=, this, step = view.steps[0]] {
        for_each_run(view, first, count, [=](int64_t done, int64_t place, int64_t length) {
          const T* __restrict from = reinterpret_cast<const T*>(data) + place;
          float* __restrict to = room + done;
          if (step == 0) {
            std::fill_n(to, length, float(*from));
          } else if (step == 1) {
            for (int64_t i = 0; i < length; ++i) to[i] = float(from[i]);
          } else {
            for (int64_t i = 0; i < length; ++i) to[i] = float(from[i * step]);
          }
        });
      });
    });
    return room;
  }

  void store(Target target, const float* numbers, int64_t first, int64_t count,
             std::byte* data) const {
    with_float_type(dtype, [&]<class T>(T) {
      run_vectorized(target, [=, this, step = view.steps[0]] {
        for_each_run(view, first, count, [=](int64_t done, int64_t place, int64_t length) {
          const float* __restrict from = numbers + done;
          T* __restrict to = reinterpret_cast<T*>(data) + place;
          if (step == 1) {
            for (int64_t i = 0; i < length; ++i) to[i] = T(from[i]);
          } else {
            for (int64_t i = 0; i < length; ++i) to[i * step] = T(from[i]);
          }
        });
      });
    });
  }
};

inline Operand whole(const TensorType& type) {
  return {Strided(type.shape, plain_strides(type.shape.size()), type.shape), type.dtype};
}

/// Calls body(part, first element, count) for each stretch.
template <class Body>
void for_each_stretch(const Team& team, int64_t elements, const Body& body) {
  team.share(ceil_div(elements, kStretch), kStretch, [&](Part part) {
    for (int64_t first = part.first * kStretch; first < part.end * kStretch; first += kStretch)
      body(part, first, std::min(kStretch, elements - first));
  });
}

}  // namespace troupe::cpu
