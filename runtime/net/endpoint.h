#pragma once

#include <absl/container/inlined_vector.h>

#include <functional>
#include <string>

#include "runtime/core/buffer.h"
#include "runtime/net/byte_budget.h"

namespace troupe {

/// Where a node listens. Only the coordinator's is used again after a restart, so an address also
/// tells one life of a shard or worker from the next.
using Address = std::string;

using Frames = absl::InlinedVector<Buffer, 1>;

/// A message as it travels. A small one takes no allocations of its own.
struct Packet {
  absl::InlinedVector<uint64_t, 16> header;  ///< Cap'n Proto, which must be aligned to words.
  Frames frames;
  ByteBudget::Ticket ticket;  ///< For the queue that the packet is in.

  size_t bytes() const {
    size_t total = header.size() * sizeof(uint64_t);
    for (const Buffer& frame : frames) total += frame.size();
    return total;
  }
};

/// A node's place on a network that may lose, repeat and reorder packets.
class Endpoint {
 public:
  using Receiver = std::function<void(std::shared_ptr<Packet>)>;

  virtual ~Endpoint() = default;

  virtual const Address& address() const = 0;
  /// Call it once. `receiver` runs on any thread, and not after the endpoint is destroyed.
  virtual void listen(Receiver receiver) = 0;
  /// Never blocks. The packet's ticket is kept for as long as it waits for the peer.
  virtual void send(const Address& to, Packet packet) = 0;
  /// Drops whatever still waits for `peer`, and the connection to it.
  virtual void disconnect(const Address& peer) = 0;
};

}  // namespace troupe
