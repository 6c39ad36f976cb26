#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/data/plan.h"
#include "runtime/graph/formulas/pick.h"

namespace troupe {

struct Sampling {
  bool shuffle = true;
  int max_shift = 0;  ///< In pixels, each way.
  bool flip = false;
};

/// Says what is in a batch: a pure function of the seed and the batch's number.
class Sampler {
 public:
  Sampler(const Plan& plan, Sampling sampling, uint64_t seed);

  /// `picks` has one element for each sample of the batch.
  void pick(uint64_t batch, std::span<Pick> picks);

 private:
  void order_epoch(uint32_t epoch);

  Plan plan_;
  Sampling sampling_;
  uint64_t seed_;
  std::optional<uint32_t> ordered_epoch_;
  std::vector<int32_t> order_;
};

}  // namespace troupe
