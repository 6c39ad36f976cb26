// The ops that work along one axis of a tensor.

#include <utility>

#include "runtime/cpu/kernel.h"
#include "runtime/cpu/short_loops.h"

namespace troupe::cpu {
namespace {

/// Threads share the columns of a slab in strips of this width.
constexpr int64_t kStrip = 512;

/// A kernel that calls body(call, slab, first column, columns).
template <class Body>
Kernel for_each_strip(const Site& site, const Slabs& slabs, int64_t rows, Body body) {
  const int64_t strips = ceil_div(slabs.inner, kStrip);
  return [=, team = site.team()](const Call& call) {
    team.share_vectorized(
        slabs.outer * strips, rows * std::min(slabs.inner, kStrip), [=, &call](Part part) {
          for (int64_t i = part.first; i < part.end; ++i) {
            const int64_t first = strips == 1 ? 0 : i % strips * kStrip;
            body(call, strips == 1 ? i : i / strips, first, std::min(kStrip, slabs.inner - first));
          }
        });
  };
}

template <Reduction kKind, class T>
float reduce_row(const T* x, int64_t count) {
  if constexpr (kKind == Reduction::sum)
    return sum_of(count, [=](size_t i) { return float(x[i]); });
  constexpr int64_t kLanes = 16;
  const int64_t whole = kKind == Reduction::place_of_maximum ? 0 : count - count % kLanes;
  if (whole == 0)
    return formula::reduce<float>(kKind, count, [=](int64_t i) { return float(x[i]); });
  std::array<float, kLanes> lanes;
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = float(x[i]);
  for (int64_t first = kLanes; first < whole; first += kLanes) {
#pragma omp simd
    for (int64_t i = 0; i < kLanes; ++i)
      lanes[i] = formula::fold(kKind, lanes[i], float(x[first + i]));
  }
  for (int64_t i = whole; i < count; ++i) lanes[0] = formula::fold(kKind, lanes[0], float(x[i]));
#pragma GCC unroll 4
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
    for (int64_t i = 0; i < half; ++i) lanes[i] = formula::fold(kKind, lanes[i], lanes[half + i]);
  }
  return lanes[0];
}

template <Reduction kKind, class T>
Kernel plan_reduce(const Site& site, const Slabs& slabs) {
  return for_each_strip(
      site, slabs, slabs.count, [=](const Call& call, int64_t slab, int64_t first, int64_t width) {
        const T* __restrict x = call.in<T>(0) + slab * slabs.count * slabs.inner + first;
        float* __restrict y = call.out<float>(0) + slab * slabs.inner + first;
        if (slabs.inner == 1) {
          *y = reduce_row<kKind>(x, slabs.count);
        } else if (kKind == Reduction::place_of_maximum) {
          for (int64_t i = 0; i < width; ++i)
            y[i] = formula::reduce<float>(kKind, slabs.count,
                                          [=](int64_t k) { return float(x[k * slabs.inner + i]); });
        } else {
          for (int64_t i = 0; i < width; ++i) y[i] = float(x[i]);
          for (int64_t k = 1; k < slabs.count; ++k) {
            for (int64_t i = 0; i < width; ++i)
              y[i] = formula::fold(kKind, y[i], float(x[k * slabs.inner + i]));
          }
        }
      });
}

}  // namespace

Kernel plan(const Reduce& op, Site& site) {
  const Slabs slabs(site.in(0).shape, op.first_axis, op.axes);
  return with_float_type(site.in(0).dtype, [&]<class T>(T) {
    using enum Reduction;
    return std::array{plan_reduce<sum, T>, plan_reduce<product, T>, plan_reduce<minimum, T>,
                      plan_reduce<maximum, T>, plan_reduce<place_of_maximum, T>}
        .at(std::to_underlying(op.kind))(site, slabs);
  });
}

Kernel plan(const Take& op, Site& site) {
  const Slabs slabs(site.in(0).shape, op.axis);
  const int64_t picks = site.in(1).size();
  return with_float_type(site.in(0).dtype, [&]<class T>(T) {
    return for_each_strip(
        site, slabs, picks, [=](const Call& call, int64_t slab, int64_t first, int64_t width) {
          for (int64_t pick = 0; pick < picks; ++pick) {
            const int64_t row = formula::row_named(call.in<float>(1)[pick], slabs.count);
            T* y = call.out<T>(0) + (slab * picks + pick) * slabs.inner + first;
            row < 0 ? std::fill_n(y, width, T(NAN))
                    : std::copy_n(call.in<T>(0) + (slab * slabs.count + row) * slabs.inner + first,
                                  width, y);
          }
        });
  });
}

Kernel plan(const TakeGrad& op, Site& site) {
  const Slabs slabs(site.out(0).shape, op.axis);
  const int64_t picks = site.in(1).size();
  return with_float_type(site.in(0).dtype, [&]<class T>(T) {
    return for_each_strip(
        site, slabs, picks + slabs.count,
        [=](const Call& call, int64_t slab, int64_t first, int64_t width) {
          float* __restrict dx = call.out<float>(0) + slab * slabs.count * slabs.inner + first;
          for (int64_t row = 0; row < slabs.count; ++row)
            std::fill_n(dx + row * slabs.inner, width, 0.0F);
          for (int64_t pick = 0; pick < picks; ++pick) {
            const int64_t row = formula::row_named(call.in<float>(1)[pick], slabs.count);
            if (row < 0) continue;
            const T* __restrict dy = call.in<T>(0) + (slab * picks + pick) * slabs.inner + first;
            for (int64_t i = 0; i < width; ++i) dx[row * slabs.inner + i] += float(dy[i]);
          }
        });
  });
}

}  // namespace troupe::cpu
