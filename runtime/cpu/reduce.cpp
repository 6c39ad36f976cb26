#include <array>
#include <numeric>

#include "runtime/cpu/channels.h"

namespace troupe::cpu {
namespace {

/// Each block is summed in f32 by this many running sums, and the blocks in f64.
constexpr int64_t kRunningSums = 64;
constexpr int64_t kBlock = 256 * kRunningSums;

template <class T>
double block_squares(const T* x, int64_t count) {
  std::array<float, kRunningSums> sums{};
  const auto add = [&](int64_t first, int64_t width) {
    for (int64_t i = 0; i < width; ++i) sums[i] += float(x[first + i]) * float(x[first + i]);
  };
  const int64_t whole = count - count % kRunningSums;
  for (int64_t first = 0; first < whole; first += kRunningSums) add(first, kRunningSums);
  add(whole, count - whole);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <class T>
double squares(const Team& team, const T* x, int64_t count, double* block_sums) {
  const int64_t blocks = ceil_div(count, kBlock);
  team.share_vectorized(blocks, kBlock, [=](Part part) {
    for (int64_t block = part.first; block < part.end; ++block) {
      block_sums[block] =
          block_squares(x + block * kBlock, std::min(kBlock, count - block * kBlock));
    }
  });
  return std::accumulate(block_sums, block_sums + blocks, 0.0);
}

}  // namespace

Kernel plan(const SumRows& /*op*/, Site& site) {
  return with_float_type(site.in(0).dtype, [&]<class T>(T) -> Kernel {
    return [loop = ChannelLoop(site, site.in(0))](const Call& call) {
      const T* x = call.in<T>(0);
      loop.sum<1>(call, {call.out<float>(0)},
                  [=](int64_t i, int64_t) { return Terms{float(x[i])}; });
    };
  });
}

Kernel plan(const SumSquares& /*op*/, Site& site) {
  std::vector<TensorType> types;
  int64_t largest = 0;
  for (size_t i = 0; i < site.input_count(); ++i) {
    largest = std::max(largest, types.emplace_back(site.in(i)).size());
  }
  const auto block_sums = site.reserve<double>(ceil_div(largest, kBlock));
  return [types, block_sums, team = site.team()](const Call& call) {
    double total = 0;
    for (size_t i = 0; i < types.size(); ++i) {
      total += with_float_type(types[i].dtype, [&]<class T>(T) {
        return squares(team, call.in<T>(i), types[i].size(), call.at(block_sums));
      });
    }
    *call.out<float>(0) = static_cast<float>(total);
  };
}

}  // namespace troupe::cpu
