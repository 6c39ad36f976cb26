#include "runtime/data/plan.h"

#include "runtime/core/arithmetic.h"

namespace troupe {

Plan::Plan(const Size& size)
    : size_(size),
      epoch_batches_(ceil_div(size.epoch_samples, size.batch_size)),
      epoch_leases_(ceil_div(epoch_batches_, size.lease_batches)),
      leases_(size.epochs * epoch_leases_) {
  if (size.max_batches == 0) return;
  leases_ = std::min(leases_, size.max_batches / epoch_batches_ * epoch_leases_ +
                                  ceil_div(size.max_batches % epoch_batches_, size.lease_batches));
}

Range Plan::batches_of(uint64_t lease) const {
  const Range epoch{lease / epoch_leases_ * epoch_batches_, epoch_batches_};
  return part_of(epoch, lease % epoch_leases_, size_.lease_batches);
}

Range Plan::places_of(uint64_t batch) const {
  return part_of({0, size_.epoch_samples}, batch % epoch_batches_, size_.batch_size);
}

uint64_t Plan::samples_before(uint64_t lease) const {
  return lease / epoch_leases_ * size_.epoch_samples + places_of(batches_before(lease)).first;
}

}  // namespace troupe
