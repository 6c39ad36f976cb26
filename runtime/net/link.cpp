#include "runtime/net/link.h"

#include <utility>

#include "runtime/net/codec.h"

namespace troupe {

void Link::send(const Address& to, uint32_t generation, Body body) {
  Packet packet = encode(endpoint_->address(), generation, std::move(body));
  Peer& peer = peers_.try_emplace(to, queue_bytes_).first->second;
  peer.is_idle = false;
  if (auto ticket = peer.budget.try_take(packet.bytes())) {
    packet.ticket = std::move(*ticket);
    endpoint_->send(to, std::move(packet));
  }
}

void Link::drop_idle_peers() {
  for (auto peer = peers_.begin(); peer != peers_.end();) {
    if (std::exchange(peer->second.is_idle, true)) {
      endpoint_->disconnect(peer->first);
      peers_.erase(peer++);
    } else {
      ++peer;
    }
  }
}

}  // namespace troupe
