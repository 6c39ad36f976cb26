#pragma once

#include <memory>

#include "actors/hosts/interruption.h"

namespace troupe {

enum class Process : uint8_t {
  main,   ///< A second signal is urgent, and a third ends the process on the spot.
  node,   ///< As `main`, for a process that receives tensors from others.
  child,  ///< Ignores repeats: it may get one signal from both the terminal and its parent.
};

/// Readies this process to host nodes. Call it before any thread starts. SIGINT, SIGTERM and SIGHUP
/// are blocked from then on, in children too, and show up in the result instead.
std::shared_ptr<const Interruption> set_up_process(Process process);

}  // namespace troupe
