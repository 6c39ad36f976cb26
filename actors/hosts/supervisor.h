#pragma once

#include <functional>

#include "actors/hosts/child_process.h"
#include "actors/hosts/interruption.h"
#include "runtime/checkpoint/catalogue.h"
#include "runtime/report/run_folder.h"

namespace troupe {

struct Supervision {
  RunFolder folder;
  std::vector<NodeName> nodes;  ///< The coordinator first.
  /// How this program runs one node.
  std::function<ChildCommand(NodeName)> command;
  Warn warn;
  std::function<void(const std::vector<LiveNode>&)> on_children_changed;
  std::shared_ptr<const Interruption> interruption;
};

/// Runs each node as a process, and starts it again when it dies or stays suspended. Returns the
/// coordinator's exit status. Throws RunError if a node keeps dying. Leaves no child either way.
int supervise(const Supervision& supervision);

}  // namespace troupe
