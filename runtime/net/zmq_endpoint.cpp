#include "runtime/net/zmq_endpoint.h"

#include <map>
#include <thread>
#include <zmq_addon.hpp>

#include "runtime/core/error.h"

namespace troupe {
namespace {

/// Long enough for a last message to reach a peer that is there.
constexpr int kLingerMs = 100;
constexpr int kReconnectMs = 10;
/// What ZeroMQ reads ahead from each peer. The rest waits with the sender, under its budget.
constexpr int kReadAheadMessages = 4;
constexpr int64_t kMaxHeaderBytes = 16 << 20;

class ZmqEndpoint final : public Endpoint {
 public:
  ZmqEndpoint(Address address, ZmqWiring wiring, size_t inbox_bytes)
      : address_(std::move(address)),
        wiring_(std::move(wiring)),
        inbox_budget_(inbox_bytes),
        waker_(make_outbox(*wiring_.context, zmq::socket_type::push)) {
    const Address private_address = "inproc://wake/" + address_;
    wiring_.inbox.bind(private_address);
    waker_.connect(private_address);
  }

  ~ZmqEndpoint() override {
    pump_.request_stop();
    zmq_send(waker_.handle(), nullptr, 0, ZMQ_DONTWAIT);
  }

  const Address& address() const override { return address_; }

  void listen(Receiver receiver) override {
    pump_ = std::jthread([this, deliver = std::move(receiver)](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (std::shared_ptr<Packet> packet = receive(stop)) deliver(std::move(packet));
      }
    });
  }

  void send(const Address& to, Packet packet) override {
    auto peer = peers_.find(to);
    if (peer == peers_.end()) peer = peers_.emplace(to, connect(to)).first;
    Parts parts = wiring_.pack(to, std::move(packet));
    // This fails only if the peer has gone, and then the packet is lost like any other.
    if (!zmq::send_multipart(peer->second, parts, zmq::send_flags::dontwait)) peers_.erase(peer);
  }

  void disconnect(const Address& peer) override { peers_.erase(peer); }

 private:
  zmq::socket_t connect(const Address& to) const try {
    return wiring_.connect(to);
  } catch (const zmq::error_t& error) {
    throw RunError("cannot connect to {}: {}", to, error.what());
  }

  std::shared_ptr<Packet> receive(const std::stop_token& stop) {
    Parts parts;
    while (parts.empty() || parts.back().more()) {
      zmq::message_t part;
      // A signal, or a debugger, may interrupt the wait.
      if (zmq_msg_recv(part.handle(), wiring_.inbox.handle(), 0) >= 0)
        parts.push_back(std::move(part));
      if (stop.stop_requested()) return nullptr;
    }
    auto packet = wiring_.unpack(std::move(parts), wiring_.inbox);
    auto ticket = packet ? inbox_budget_.take(packet->bytes(), stop) : std::nullopt;
    if (!ticket) return nullptr;
    packet->ticket = std::move(*ticket);
    return packet;
  }

  Address address_;
  ZmqWiring wiring_;
  ByteBudget inbox_budget_;
  zmq::socket_t waker_;
  std::map<Address, zmq::socket_t> peers_;
  std::jthread pump_;
};

}  // namespace

zmq::socket_t make_inbox(zmq::context_t& context, zmq::socket_type type, size_t frame_bytes) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvhwm, kReadAheadMessages);
  socket.set(zmq::sockopt::maxmsgsize, std::max<int64_t>(frame_bytes, kMaxHeaderBytes));
  return socket;
}

zmq::socket_t make_outbox(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, kLingerMs);
  socket.set(zmq::sockopt::reconnect_ivl, kReconnectMs);
  socket.set(zmq::sockopt::maxmsgsize, kMaxHeaderBytes);
  // ZeroMQ would count messages. Tickets count bytes.
  socket.set(zmq::sockopt::sndhwm, 0);
  return socket;
}

std::unique_ptr<Endpoint> make_zmq_endpoint(Address address, ZmqWiring wiring, size_t inbox_bytes) {
  return std::make_unique<ZmqEndpoint>(std::move(address), std::move(wiring), inbox_bytes);
}

}  // namespace troupe
