#pragma once

#include <optional>

#include "runtime/net/messages.h"

namespace troupe {

/// The packet shares the message's tensors.
Packet encode(const Address& from, uint32_t generation, Body body);

/// Takes the packet's frames. Gives nothing if the packet is malformed.
std::optional<Message> decode(Packet& packet);

}  // namespace troupe
