#pragma once

#include <functional>
#include <memory>

#include "runtime/simulation/dice.h"
#include "runtime/store/store.h"

namespace troupe {

/// The shared store as one life of one node sees it.
class DiskView : public Store {
 public:
  /// Drops or cuts short each file that this view wrote and did not sync.
  virtual void lose_power() = 0;
  /// One of the next few changes fails, as do all after it, and `on_failure` is called.
  virtual void fail_soon(std::function<void()> on_failure) = 0;
};

/// Adds the faults of a disk to another store.
class SimulatedDisk {
 public:
  SimulatedDisk(std::shared_ptr<Store> store, Dice& dice) : store_(std::move(store)), dice_(dice) {}

  /// It must not outlive the disk.
  std::shared_ptr<DiskView> view();
  /// Leaves no room for anything new, and returns what frees it.
  std::function<void()> fill();

 private:
  class View;

  std::shared_ptr<Store> store_;
  Dice& dice_;
  int fillings_ = 0;
};

}  // namespace troupe
