#pragma once

#include <functional>
#include <memory>

#include "runtime/report/observer.h"
#include "runtime/report/result.h"
#include "runtime/roles/cluster_node.h"
#include "runtime/simulation/effort.h"

namespace troupe {

/// All that it takes to start one node. The callbacks run on any thread.
struct Casting {
  Surroundings surroundings;
  std::unique_ptr<Endpoint> endpoint;
  /// Decides when the result of a node's device or clerk reaches it: by default, at once.
  std::function<void(Effort, std::function<void()> deliver)> pace =
      [](Effort, const auto& deliver) { deliver(); };
  /// Given the node's complaint, if it has one.
  std::function<void(const std::optional<Failure>&)> on_exit;

  /// These two are for a coordinator. It gives exactly one result, a failure if it is killed.
  std::vector<Observer*> observers;
  std::function<void(const JobResult&)> on_result;
};

/// A running node. Dropping the handle kills it. The calls only leave a message.
class NodeHandle {
 public:
  virtual ~NodeHandle() = default;

  virtual void tick() = 0;
  virtual void fail(const Failure& failure) = 0;
  /// For a coordinator only.
  virtual void interrupt(int signal, bool is_urgent) = 0;
};

/// An actor system. Its destructor waits for its actors, so drop their handles first.
class Stage {
 public:
  /// With 0 threads, actors run only inside `run_until_idle`, one message at a time.
  explicit Stage(size_t threads);
  ~Stage();

  std::unique_ptr<NodeHandle> start(Casting casting);
  void run_until_idle();

 private:
  struct System;
  std::unique_ptr<System> system_;
};

std::string caf_version();

}  // namespace troupe
