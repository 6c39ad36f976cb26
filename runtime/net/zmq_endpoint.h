#pragma once

#include "runtime/net/zmq_parts.h"

namespace troupe {

inline constexpr int kMaxSockets = 65'000;

/// What sets one kind of ZeroMQ endpoint apart from another.
struct ZmqWiring {
  std::shared_ptr<zmq::context_t> context;
  zmq::socket_t inbox;  ///< Bound.
  /// Throws zmq::error_t.
  std::function<zmq::socket_t(const Address&)> connect;
  std::function<Parts(const Address& to, Packet)> pack;
  /// Null for a message that holds no packet. It runs on the thread that owns the inbox.
  std::function<std::shared_ptr<Packet>(Parts, zmq::socket_t& inbox)> unpack;
};

/// These two are not yet bound or connected.
zmq::socket_t make_inbox(zmq::context_t& context, zmq::socket_type type, size_t frame_bytes);
zmq::socket_t make_outbox(zmq::context_t& context, zmq::socket_type type);

/// It sends from its owner's thread, and receives on a thread of its own.
std::unique_ptr<Endpoint> make_zmq_endpoint(Address address, ZmqWiring wiring, size_t inbox_bytes);

}  // namespace troupe
