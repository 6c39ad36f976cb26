#include "runtime/eval/auc.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <bit>

namespace troupe {
namespace {

/// With more samples than this, scores that agree in their first 13 bits count as tied, which
/// bounds the number of counts.
constexpr uint64_t kMostExactSamples = uint64_t{1} << 21U;
constexpr uint32_t kCoarseBits = ~uint32_t{0} << 11U;

class AucScoreboard final : public SampleScoreboard {
 public:
  explicit AucScoreboard(uint64_t samples)
      : kept_bits_(samples > kMostExactSamples ? kCoarseBits : ~uint32_t{0}) {}

  void add(uint64_t unit, const Tally& tally) override {
    SampleScoreboard::add(unit, tally);
    for (const auto [score, label] : tally.detail.as<const ScoredSample>()) {
      // Adding zero turns -0 into 0.
      ++counts_[std::bit_cast<uint32_t>(score + 0.0F) & kept_bits_].at(label);
    }
  }

  Metrics metrics() const override {
    std::vector<std::pair<uint32_t, Counts>> sorted(counts_.begin(), counts_.end());
    std::ranges::sort(sorted, {}, [](const auto& entry) {
      const auto bits = static_cast<int64_t>(entry.first & 0x7fffffffU);
      return entry.first == bits ? bits : -bits - 1;
    });
    double negatives = 0;
    double positives = 0;
    double ordered_pairs = 0;
    for (const auto& [score, counts] : sorted) {
      ordered_pairs += counts[1] * (negatives + counts[0] / 2.0);
      negatives += counts[0];
      positives += counts[1];
    }
    Metrics metrics = SampleScoreboard::metrics();
    if (negatives * positives > 0) metrics["auc"] = ordered_pairs / (negatives * positives);
    return metrics;
  }

 private:
  using Counts = std::array<uint64_t, 2>;  ///< By label.

  uint32_t kept_bits_;
  absl::flat_hash_map<uint32_t, Counts> counts_;
};

}  // namespace

std::unique_ptr<Scoreboard> make_auc_scoreboard(uint64_t samples) {
  return std::make_unique<AucScoreboard>(samples);
}

}  // namespace troupe
