#pragma once

#include "actors/hosts/interruption.h"
#include "runtime/report/observer.h"
#include "runtime/report/result.h"
#include "runtime/roles/workload.h"
#include "runtime/store/store.h"

namespace troupe {

/// A job, where it keeps its checkpoints, and who is watching.
struct Venue {
  std::shared_ptr<const Workload> workload;
  std::shared_ptr<Store> store;
  std::vector<Observer*> observers;
  std::shared_ptr<const Interruption> interruption = std::make_shared<Interruption>();
};

}  // namespace troupe
