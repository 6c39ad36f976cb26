#include "runtime/cpu/sieve.h"

#include <bit>
#include <cmath>

#include "runtime/cpu/short_loops.h"
#include "runtime/cpu/simd/routines.h"

namespace troupe::cpu {
namespace {

/// A group of queries stays in the second-level cache while the items pass by.
constexpr int64_t kGroupBytes = 256 << 10;
/// The wider the vectors, the closer their scores. Past this, bytes let too many items pass.
constexpr int64_t kMostQuadWidth = 256;

/// A vector as whole numbers up to 127, and their unit.
struct Quantized {
  Quantized(const float* vector, int64_t width) {
    // Positive floats are ordered as their bits are, and those vectorise.
    int32_t most = 0;
    for (int64_t i = 0; i < width; ++i)
      most = std::max(most, std::bit_cast<int32_t>(std::fabs(vector[i])));
    unit = std::max(std::bit_cast<float>(most) / 127, 1e-20F);
    inverse = 1 / unit;
  }
  /// Adding 1.5 * 2^23 rounds to a whole number.
  float steps(float number) const { return (number * inverse + 0x1.8p23F) - 0x1.8p23F; }

  float unit;
  float inverse;
};

class CpuSieve final : public Sieve {
 public:
  CpuSieve(const Team& team, int64_t count, int64_t width)
      : team_(team),
        routines_(routines_for(team.target())),
        words_(words_for(team.target(), DType::bf16) == Words::pairs && width <= kMostQuadWidth
                   ? Words::quads
                   : words_for(team.target(), DType::bf16)),
        width_(width),
        columns_(width + kExtraColumns),
        depth_(words_ == Words::quads ? ceil_div(width, 4) + SiftedProduct::kQuadExtras
                                      : ceil_div(columns_, numbers_per_word(words_))),
        items_(Buffer::reserve(round_up(count, routines_.strip_width) * depth_ * sizeof(float))) {}

  Rounding rounding() const override {
    if (words_ == Words::pairs) return {0.0018, 0x1p-7 + 0x1p-16};
    return words_ == Words::quads ? Rounding{0.0065, 0} : Rounding{};
  }

  double rounding_of(std::span<const float> vector) const override {
    double squares = 0;
    const auto measure = [&](auto rounded) {
      // The differences are exact, and a double holds their squares however small.
      squares = sum_of(vector.size(), [=](size_t i) {
        const double difference = vector[i] - rounded(vector[i]);
        return difference * difference;
      });
    };
    run_vectorized(team_.target(), [&] {
      if (words_ == Words::pairs) measure([](float number) { return float(BFloat16(number)); });
      if (words_ != Words::quads) return;
      measure([whole = Quantized(vector.data(), width_)](float number) {
        return whole.steps(number) * whole.unit;
      });
    });
    return std::sqrt(squares);
  }

  void set_items(size_t first, std::span<const float> rows) override {
    const int64_t strip = routines_.strip_width;
    const int64_t count = std::ssize(rows) / columns_;
    std::vector<float> words(strip * depth_);
    for (int64_t row = 0; row < count; row += strip) {
      const int64_t strip_rows = std::min(strip, count - row);
      to_words(&rows[row * columns_], strip_rows, false, words.data());
      routines_.pack({.from = word_matrix(words.data(), strip_rows, depth_, depth_),
                      .to = {&items_.as<float>()[(first + row) * depth_], strip},
                      .transposes = true});
    }
  }

  void sift(const Sifting& job) override {
    const Team::AtWork at_work(team_);
    const std::span thresholds = job.thresholds.as<const float>();
    const int64_t tile = SiftedProduct::kTileQueries;
    const int64_t group = round_up(ceil_div(kGroupBytes, depth_ * sizeof(float)), tile);
    std::ranges::fill(job.counts.as<uint32_t>(), 0);
    team_.share(std::ssize(thresholds), job.items.count * depth_, [&](Part part) {
      std::vector<float> words(std::min(group, part.end - part.first) * depth_);
      for (int64_t first = part.first; first < part.end; first += group) {
        const int64_t queries = std::min(group, part.end - first);
        to_words(&job.queries.as<const float>()[first * columns_], queries, true, words.data());
        routines_.sift({words_, depth_, reinterpret_cast<const std::byte*>(words.data()), queries,
                        items_.as<float>().data(), static_cast<int64_t>(job.items.first),
                        static_cast<int64_t>(job.items.end()), &thresholds[first],
                        &job.counts.as<uint32_t>()[first], job.room,
                        &job.passes.as<Pass>()[first * job.room]});
      }
    });
  }

 private:
  void to_quads(const float* __restrict row, bool is_query, float* __restrict words) const {
    const int64_t width = width_;
    const Quantized whole(row, width);
    const int32_t shift = is_query ? 0 : 128;
    int32_t sum = 0;
    for (int64_t i = 0; i < width; ++i) {
      const auto steps = static_cast<int32_t>(whole.steps(row[i]));
      reinterpret_cast<uint8_t*>(words)[i] = static_cast<uint8_t>(steps + shift);
      sum += steps;
    }
    std::ranges::copy(
        std::array{whole.unit, row[width], row[width + 1], std::bit_cast<float>(-128 * sum)},
        words + depth_ - SiftedProduct::kQuadExtras);
  }

  /// What is left of a row's last word stays as it is: zero.
  void to_words(const float* rows, int64_t count, bool are_queries, float* words) const {
    if (words_ == Words::floats) return void(std::copy_n(rows, count * columns_, words));
    run_vectorized(team_.target(), [=, this, columns = columns_] {
      for (int64_t row = 0; row < count; ++row) {
        if (words_ == Words::quads) {
          to_quads(rows + row * columns, are_queries, words + row * depth_);
          continue;
        }
        auto* halves = reinterpret_cast<BFloat16*>(words + row * depth_);
        for (int64_t i = 0; i < columns; ++i) halves[i] = BFloat16(rows[row * columns + i]);
      }
    });
  }

  Team team_;
  Routines routines_;
  Words words_;
  int64_t width_;
  int64_t columns_;
  int64_t depth_;  ///< In words.
  Buffer items_;
};

}  // namespace

std::unique_ptr<Sieve> make_sieve(const Team& team, size_t count, size_t width) {
  return std::make_unique<CpuSieve>(team, count, width);
}

}  // namespace troupe::cpu
