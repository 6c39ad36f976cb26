#pragma once

#include "runtime/training/workloads.h"

namespace troupe {

/// A job's data as samples: from its source, or else from its image files.
struct Syllabus {
  /// Throws InputError.
  explicit Syllabus(const Job& job);

  /// The parts of a workload that follow from the data.
  Workload workload_for(const Job& job) const;

  Data data;
  std::string origin;
  TensorType samples;  ///< The values of the training split, as if they were one tensor.
  Plan plan;
  uint64_t scoring_batch_size;
};

/// Reads the batches of leases and of an evaluation's units. One for each worker.
class BatchReader {
 public:
  BatchReader(const Syllabus& syllabus, const Job& job);

  std::vector<Batch> read(const DeviceTask& task);

 private:
  const Syllabus& syllabus_;
  uint64_t seed_;
  Sampler sampler_;
};

}  // namespace troupe
