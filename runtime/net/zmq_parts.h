#pragma once

#include <zmq.hpp>

#include "runtime/net/endpoint.h"

// Packets as the parts of a ZeroMQ message, and back.
namespace troupe {

using Parts = std::vector<zmq::message_t>;

/// Each frame as parts of `limit_bytes` and a shorter one, which may be empty.
/// The header comes last and holds the ticket, so the bytes count until all have left.
Parts cut_up(Packet packet, size_t limit_bytes);
std::shared_ptr<Packet> put_together(Parts parts, size_t limit_bytes);

}  // namespace troupe
