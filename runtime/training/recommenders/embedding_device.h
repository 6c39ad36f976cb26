#pragma once

#include "runtime/core/arithmetic.h"
#include "runtime/records/prepare.h"
#include "runtime/records/sample_order.h"
#include "runtime/training/model_device.h"
#include "runtime/training/recommenders/lookups.h"
#include "runtime/training/workloads.h"

namespace troupe {

/// Steps that are read, and wait for their rows.
struct ReadSteps final : Memo {
  explicit ReadSteps(const TableViews& views) : lookups(views) {}

  void begin_step();
  /// Writes the inputs and the targets.
  void fill(size_t index, const Step& step) const;

  Lookups lookups;
  std::vector<std::vector<uint32_t>> targets;  ///< The words of each step's.
};

/// Trains a model whose inputs are embedded features.
class EmbeddingDevice : public ModelDevice {
 public:
  /// The lesson and the data outlive it.
  EmbeddingDevice(const Workplace& place, const Lesson& lesson, const PreparedData& data,
                  const std::vector<Table>& tables);

  RowRequest read(const DeviceTask& task) final;
  Learnt train(const DeviceTask& task) override;

 protected:
  /// Adds the inputs and the targets of the last step.
  virtual void read_batch(uint64_t batch, std::span<const uint64_t> samples,
                          const StepFields& fields, ReadSteps& steps) = 0;
  virtual RowRequest read_unit(uint64_t unit) = 0;

  const TableViews views_;

 private:
  const Plan& plan_;
  SampleOrder order_;
  BufferPool gradients_;
};

/// An evaluation's units: those of the test split, then those of the validation split.
struct EvaluationUnits {
  std::array<size_t, 3> counts{};  ///< What there is to score, by SplitName.
  size_t unit_size = 1;

  uint64_t units_of(SplitName split) const { return ceil_div(counts[split], unit_size); }
  std::pair<SplitName, Range> part(uint64_t unit) const;
};

/// The parts of a workload that all recommenders share. `make_scoreboard` and `metric_names` are
/// those of one split.
Workload embedding_workload(
    const Job& job, const Plan& plan, const PreparedData& data, const EvaluationUnits& units,
    const std::function<std::unique_ptr<Scoreboard>(SplitName)>& make_scoreboard,
    const std::vector<std::string>& metric_names);

}  // namespace troupe
