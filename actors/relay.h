#pragma once

#include <caf/fwd.hpp>
#include <functional>

// A scheduler on which the first actor that a handler wakes runs next on the same thread. A step's
// messages form a chain, from a device through its worker and a shard back to that device. So they
// need wake no thread, and the gradient is applied on the core that has it in its cache.
namespace troupe {

void use_relay_scheduler(caf::actor_system_config& config);

/// For an actor with a thread of its own. Calls `send`, then runs the chain of actors that this
/// sets off for as long as `has_time` says so. The scheduler's threads take over from there.
void send_and_relay(caf::actor_system& system, const std::function<void()>& send,
                    const std::function<bool()>& has_time);

}  // namespace troupe
