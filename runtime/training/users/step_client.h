#pragma once

#include <troupe/step.h>

#include "runtime/eval/users_metrics.h"
#include "runtime/training/recommenders/lookups.h"

namespace troupe {

/// What a worker's calls of a user's step have in common.
struct StepSetup {
  std::string who;
  Layout layout;
  std::vector<Table> tables;
  uint32_t shards = 1;
  UsersMetrics metrics;
  StepFunction step;
};

/// Calls a user's step for each batch of one lease, and is its client.
class StepClient final : public Memo, public Client {
 public:
  StepClient(std::shared_ptr<const StepSetup> setup, std::vector<Batch> batches);

  /// Hands over what the task brings, and runs until the step needs more or all batches are done.
  /// Returns that need, whose memo is left to the caller.
  std::optional<RowRequest> run(const DeviceTask& task);

  const Tally& tally() const { return tally_; }
  /// What was pushed, as a mean over the samples.
  Trained gradient(BufferPool& pool);

  Pending pull(Variable variable) override;
  Pending pull(Embedding table, std::span<const uint64_t> ids, Deadline deadline) override;
  void push(Variable variable, std::span<const float> gradient) override;
  void push(Embedding table, std::span<const uint64_t> ids,
            std::span<const float> gradient) override;
  void predict(const Sample& sample, std::span<const float> scores) override;

 private:
  void receive(const DeviceTask& task);
  void fill_dense(Pending::State& pull) const;
  RowRequest request();
  /// Lays the ids' rows out one after another, from `place` on. Returns where they end.
  size_t add_rows(Lookups& lookups, Embedding table, std::span<const uint64_t> ids,
                  size_t place) const;

  std::shared_ptr<const StepSetup> setup_;
  TableViews views_;
  std::vector<Batch> batches_;
  size_t batch_ = 0;
  Shares dense_;
  std::vector<std::shared_ptr<Pending::State>> pulls_;  ///< Those that are not yet answered.
  std::optional<Lookups> asked_;
  Deadline deadline_{};
  Tally tally_;
  std::vector<float> dense_gradient_;
  Lookups pushed_;
  std::vector<float> row_gradients_;
  std::optional<Async> call_;  ///< Last, since its frame may refer to all of the above.
};

}  // namespace troupe
