#include "runtime/net/zmq_transport.h"

#include "runtime/core/error.h"
#include "runtime/net/zmq_endpoint.h"

namespace troupe {

ZmqTransport::ZmqTransport(Limits limits)
    : limits_(limits), context_(std::make_shared<zmq::context_t>(1, kMaxSockets)) {}

std::unique_ptr<Endpoint> ZmqTransport::open(const Address& address) try {
  const size_t frame_bytes = limits_.frame_bytes;

  ZmqWiring wiring{context_, make_inbox(*context_, zmq::socket_type::pull, frame_bytes)};
  wiring.inbox.bind(address);
  wiring.connect = [&context = *context_](const Address& to) {
    zmq::socket_t socket = make_outbox(context, zmq::socket_type::push);
    socket.connect(to);
    return socket;
  };
  wiring.pack = [=](const Address& /*to*/, Packet packet) {
    return cut_up(std::move(packet), frame_bytes);
  };
  wiring.unpack = [=](Parts parts, zmq::socket_t& /*inbox*/) {
    return put_together(std::move(parts), frame_bytes);
  };
  return make_zmq_endpoint(address, std::move(wiring), limits_.inbox_bytes);
} catch (const zmq::error_t& error) {
  throw RunError("cannot listen at {}: {}", address, error.what());
}

}  // namespace troupe
