#pragma once

#include <cstdint>

#include "runtime/core/range.h"

namespace troupe {

/// How a job's samples fall into batches, and its batches into leases. Neither spans two epochs, so
/// an epoch's last may be short. Both are counted from the start of the job.
class Plan {
 public:
  struct Size {
    uint64_t epoch_samples = 1;
    uint64_t batch_size = 1;
    uint64_t lease_batches = 1;
    uint64_t epochs = 1;
    uint64_t max_batches = 0;  ///< If not 0, the job ends with the lease that holds this many.
  };

  Plan() = default;
  explicit Plan(const Size& size);

  const Size& size() const { return size_; }
  uint64_t leases() const { return leases_; }
  uint64_t epoch_batches() const { return epoch_batches_; }
  uint64_t epoch_leases() const { return epoch_leases_; }

  Range batches_of(uint64_t lease) const;
  /// The batch's places in the order of its epoch.
  Range places_of(uint64_t batch) const;

  /// How far a job has come once all leases below `lease` are applied.
  uint64_t samples_before(uint64_t lease) const;
  uint64_t batches_before(uint64_t lease) const { return batches_of(lease).first; }
  double epochs_before(uint64_t lease) const { return static_cast<double>(lease) / epoch_leases_; }

 private:
  Size size_;
  uint64_t epoch_batches_ = 1;
  uint64_t epoch_leases_ = 1;
  uint64_t leases_ = 1;
};

}  // namespace troupe
