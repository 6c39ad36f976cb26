#pragma once

#include "runtime/training/recommenders/embedding_device.h"
#include "runtime/training/recommenders/towers.h"

namespace troupe {

/// Makes a two-tower model's training batches: users with some of their history, and the items that
/// they are to choose from.
class TowerBatches {
 public:
  TowerBatches(const TwoTower& model, const PreparedData& data, const Job& job);

  void read(uint64_t batch, std::span<const uint64_t> samples, const StepFields& fields,
            ReadSteps& steps);

 private:
  /// One batch's random numbers for one purpose.
  class Draws;

  void read_users(std::span<const uint64_t> samples, Draws draws, Lookups& lookups);
  void read_shared_items(std::span<const uint64_t> samples, Draws draws, const StepFields& fields,
                         ReadSteps& steps) const;
  void read_own_items(std::span<const uint64_t> samples, Draws draws, const StepFields& fields,
                      ReadSteps& steps) const;
  float log_chance_in_batch(uint64_t item_count, size_t batch_size) const;

  const TwoTower& model_;
  const PreparedData& data_;
  const Samples& train_;
  uint64_t seed_;
  TowerInputs inputs_;
  std::optional<FeatureReader> own_user_features_;  ///< If the training samples have them.
  std::vector<IdIndex> history_;
};

}  // namespace troupe
