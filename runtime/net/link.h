#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/net/messages.h"

namespace troupe {

/// Sends a node's messages, and bounds the bytes that wait for each peer. A message past the bound
/// is dropped: its sender must cope with loss anyway.
class Link {
 public:
  Link(std::unique_ptr<Endpoint> endpoint, size_t queue_bytes)
      : endpoint_(std::move(endpoint)), queue_bytes_(queue_bytes) {}

  Endpoint& endpoint() { return *endpoint_; }
  void send(const Address& to, uint32_t generation, Body body);

  /// Lets go of the peers that nothing was sent to since the last call.
  void drop_idle_peers();

 private:
  struct Peer {
    explicit Peer(size_t queue_bytes) : budget(queue_bytes) {}

    ByteBudget budget;
    bool is_idle = false;
  };

  std::unique_ptr<Endpoint> endpoint_;
  size_t queue_bytes_;
  absl::flat_hash_map<Address, Peer> peers_;
};

}  // namespace troupe
