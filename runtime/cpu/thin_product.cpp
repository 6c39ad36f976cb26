#include "runtime/cpu/thin_product.h"

#include "runtime/cpu/short_loops.h"

namespace troupe::cpu {
namespace {

template <class T>
Kernel rows_times_vector(const Site& site, int64_t rows, int64_t depth) {
  return [=, team = site.team()](const Call& call) {
    const float bias = call.bias() != nullptr ? *call.bias() : 0;
    team.share_vectorized(rows, depth,
                          [=, a = call.in<T>(0), b = call.in<T>(1), y = call.out<T>(0)](Part part) {
                            for (int64_t n = part.first; n < part.end; ++n)
                              y[n] = T(dot(a + n * depth, b, depth) + bias);
                          });
  };
}

/// Each thread adds up its own columns of `a`.
template <class T>
Kernel columns_times_vector(Site& site, int64_t columns, int64_t depth) {
  return [=, team = site.team(), room = site.reserve<float>(columns)](const Call& call) {
    team.share_vectorized(columns, depth, [=, &call](Part part) {
      float* sums = call.at(room) + part.first;
      const size_t count = part.end - part.first;
      std::fill_n(sums, count, 0.0F);
      for (int64_t k = 0; k < depth; ++k) {
        for_each_of(count, [=, a = call.in<T>(0) + k * columns + part.first,
                            factor = float(call.in<T>(1)[k])](size_t i) {
          sums[i] += factor * float(a[i]);
        });
      }
      for_each_of(count, [=, y = call.out<T>(0) + part.first](size_t i) { y[i] = T(sums[i]); });
    });
  };
}

template <class T>
Kernel outer_product(const Site& site, int64_t rows, int64_t columns) {
  return [=, team = site.team()](const Call& call) {
    team.share_vectorized(
        rows, columns, [=, a = call.in<T>(0), b = call.in<T>(1), y = call.out<T>(0)](Part part) {
          for (int64_t n = part.first; n < part.end; ++n) {
            for_each_of(columns, [=, row = y + n * columns, factor = float(a[n])](size_t i) {
              row[i] = T(factor * float(b[i]));
            });
          }
        });
  };
}

}  // namespace

Kernel plan_thin_product(const MatMul& op, Site& site) {
  const int64_t rows = site.out(0).rows();
  const int64_t columns = site.out(0).columns();
  const int64_t depth = site.in(0).size() / rows;
  const bool has_bias = site.input_count() > 2;
  if (op.activation != Activation::identity) return {};
  return with_float_type(site.out(0).dtype, [&]<class T>(T) -> Kernel {
    if (columns == 1 && !op.transpose_a) return rows_times_vector<T>(site, rows, depth);
    if (columns == 1 && !has_bias) return columns_times_vector<T>(site, rows, depth);
    if (depth == 1 && !has_bias) return outer_product<T>(site, rows, columns);
    return {};
  });
}

}  // namespace troupe::cpu
