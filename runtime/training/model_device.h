#pragma once

#include "runtime/training/device_pool.h"
#include "runtime/training/trainer.h"

namespace troupe {

/// What a worker's device is made from.
struct Workplace {
  const Job& job;
  const DevicePool& devices;
  int worker;
  std::shared_ptr<const Clock> clock;
};

/// What the devices of all trained models share: a back end, and a trainer on it.
class ModelDevice : public Device {
 public:
  ModelDevice(const Workplace& place, const Lesson& lesson);

  DeviceInfo info() const final;

 protected:
  std::unique_ptr<Backend> backend_;
  std::shared_ptr<const Clock> clock_;
  Precision precision_;
  Trainer trainer_;
};

}  // namespace troupe
