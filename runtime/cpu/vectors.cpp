#include "runtime/cpu/kernel.h"
#include "runtime/cpu/short_loops.h"

namespace troupe::cpu {
namespace {

/// A kernel that calls body(a zero of the tensors' type, call, sample, room for `room` floats).
template <class Body>
Kernel for_each_row(Site& site, int64_t cost, int64_t room, Body body) {
  const int64_t rows = site.in(0).shape[0];
  const auto scratch = site.reserve_per_thread<float>(room);
  return with_float_type(site.in(0).dtype, [&](auto zero) -> Kernel {
    return [=, team = site.team()](const Call& call) {
      team.share_vectorized(rows, cost, [=, &call](Part part) {
        for (int64_t n = part.first; n < part.end; ++n)
          body(zero, call, n, call.at(scratch, part.index));
      });
    };
  });
}

/// Calls use(first, sums) for each block of the sum of `count` vectors.
template <class T, class Use>
void with_sum_of_vectors(const T* x, int count, int width, Use use) {
  for_each_block(width, [=]<class Length>(size_t first, Length) {
    std::array<float, Length::value> sums{};
    for (int vector = 0; vector < count; ++vector) {
#pragma omp simd
      for (size_t i = 0; i < Length::value; ++i) sums[i] += float(x[vector * width + first + i]);
    }
    use(first, sums);
  });
}

/// Each thread takes whole products through the kernel of MatMul.
Kernel plan_large_products(const BatchMatMul& op, Site& site) {
  Graph one;
  const auto matrix = [&](const TensorType& type) {
    return one.input({type.dtype, {type.shape[1], type.shape[2]}}, {});
  };
  const MatMul product{op.transpose_a, op.transpose_b};
  const Value a = matrix(site.in(0));
  matmul(one, a, matrix(site.in(1)), {}, product);
  Site alone(one, one.nodes()[0], Team(1));
  const Kernel kernel = plan(product, alone);
  const auto scratch = site.reserve_per_thread<std::byte>(alone.scratch_bytes());
  const std::array bytes{alone.in(0).bytes(), alone.in(1).bytes(), alone.out(0).bytes()};
  return [=, team = site.team(), count = site.out(0).shape[0],
          calls = std::vector(site.team().size(), Call{{nullptr, nullptr}, {nullptr}})](
             const Call& call) mutable {
    team.share(count, bytes[2], [&](Part part) {
      Call& own = calls[part.index];
      own.scratch = call.at(scratch, part.index);
      for (int64_t n = part.first; n < part.end; ++n) {
        for (size_t i = 0; i < 2; ++i) own.inputs[i] = call.inputs[i] + n * bytes[i];
        own.outputs[0] = call.outputs[0] + n * bytes[2];
        kernel(own);
      }
    });
  };
}

}  // namespace

Kernel plan(const UnitRows& op, Site& site) {
  const int64_t width = site.in(0).columns();
  return for_each_row(site, width, 0, [=]<class T>(T, const Call& call, int64_t n, float*) {
    const T* x = call.in<T>(0) + n * width;
    T* y = call.out<T>(0) + n * width;
    const float factor = op.length * formula::inverse_length(dot(x, x, width));
    for_each_of(width, [=](size_t i) { y[i] = T(float(x[i]) * factor); });
  });
}

Kernel plan(const UnitRowsGrad& op, Site& site) {
  const int64_t width = site.in(0).columns();
  return for_each_row(site, width, 0, [=]<class T>(T, const Call& call, int64_t n, float*) {
    const T* dy = call.in<T>(0) + n * width;
    const T* x = call.in<T>(1) + n * width;
    T* dx = call.out<T>(0) + n * width;
    const float along = dot(x, dy, width);
    const float inverse = formula::inverse_length(dot(x, x, width));
    for_each_of(width, [=](size_t i) {
      dx[i] = T(op.length * formula::unit_slope(float(dy[i]), float(x[i]), along, inverse));
    });
  });
}

Kernel plan(const PairDots& op, Site& site) {
  const int64_t columns = site.in(0).columns();
  return for_each_row(site, columns, 0, [=]<class T>(T, const Call& call, int64_t n, float*) {
    const T* x = call.in<T>(0) + n * columns;
    // This is formula::pair_products, with its two terms summed apart.
    float squares = 0;
    with_sum_of_vectors(x, op.count, op.width, [&](size_t, const auto& sums) {
      squares += dot(sums.data(), sums.data(), sums.size());
    });
    call.out<T>(0)[n] = T((squares - dot(x, x, op.count * op.width)) / 2);
  });
}

Kernel plan(const PairDotsGrad& op, Site& site) {
  const int64_t columns = site.in(1).columns();
  return for_each_row(site, columns, 0, [=]<class T>(T, const Call& call, int64_t n, float*) {
    const auto dy = float(call.in<T>(0)[n]);
    const T* x = call.in<T>(1) + n * columns;
    T* dx = call.out<T>(0) + n * columns;
    const size_t end = op.count * op.width;
    with_sum_of_vectors(x, op.count, op.width, [=](size_t first, const auto& sums) {
      for (size_t at = first; at < end; at += op.width)
        for_each_of(sums.size(),
                    [&](size_t i) { dx[at + i] = T(dy * (sums[i] - float(x[at + i]))); });
    });
    std::fill(dx + end, dx + columns, T(0.0F));
  });
}

Kernel plan(const BatchMatMul& op, Site& site) {
  const int64_t rows = site.out(0).shape[1];
  const int64_t columns = site.out(0).shape[2];
  const int64_t depth = site.in(0).shape[op.transpose_a ? 1 : 2];
  constexpr int64_t kWorthPacking = 8;
  if (std::min({rows, columns, depth}) >= kWorthPacking) return plan_large_products(op, site);
  const auto body = [=]<class T>(T, const Call& call, int64_t n, float* __restrict room) {
    const T* b = call.in<T>(1) + n * depth * columns;
    for (int64_t m = 0; m < rows; ++m) {
      const T* a = call.in<T>(0) + n * rows * depth + m * (op.transpose_a ? 1 : depth);
      T* y = call.out<T>(0) + (n * rows + m) * columns;
      float* a_row = room + columns;
      for (int64_t k = 0; k < depth; ++k) a_row[k] = float(a[k * (op.transpose_a ? rows : 1)]);
      // Either way, the inner loop runs along a row of `b` as it is stored.
      if (op.transpose_b) {
        for (int64_t j = 0; j < columns; ++j)
          y[j] = T(sum_of(depth, [=](size_t k) { return a_row[k] * float(b[j * depth + k]); }));
        continue;
      }
      std::fill_n(room, columns, 0.0F);
      for (int64_t k = 0; k < depth; ++k) {
        const float factor = a_row[k];
        for_each_of(columns, [=](size_t j) { room[j] += factor * float(b[k * columns + j]); });
      }
      for_each_of(columns, [=](size_t j) { y[j] = T(room[j]); });
    }
  };
  return for_each_row(site, rows * columns * depth, columns + depth, body);
}

}  // namespace troupe::cpu
