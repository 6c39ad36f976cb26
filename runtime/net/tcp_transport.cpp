#include "runtime/net/tcp_transport.h"

#include <sys/socket.h>

#include <cstring>
#include <thread>
#include <zmq_addon.hpp>

#include "runtime/core/error.h"
#include "runtime/core/fresh_id.h"
#include "runtime/net/zmq_endpoint.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr size_t kFrameBytes = size_t{8} << 20U;
constexpr std::string_view kQuestion = "?";

/// Every packet starts with this. A node that comes back on the same port must not take the packets
/// that were waiting for its earlier life.
using Recipient = uint64_t;

void notice_dead_peers(zmq::socket_t& socket) {
  socket.set(zmq::sockopt::tcp_maxrt, 15'000);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 2);
}

std::string endpoint_of(const HostPort& place) { return "tcp://" + place.text(); }

/// With IPv6 on, ZeroMQ would prefer a name's IPv6 address, at which the peer may not listen.
bool needs_ipv6(const std::string& host) { return resolve(host).value_or("").contains(':'); }

}  // namespace

/// ZeroMQ's context, with the thread that checks clients' keys. Without that check, CURVE would
/// accept any client that knows the public half.
class TcpTransport::Context {
 public:
  Context(std::optional<Key> key, int io_threads)
      : zmq(io_threads, kMaxSockets), key_(std::move(key)) {
    if (!key_) return;
    zmq::socket_t requests(zmq, zmq::socket_type::rep);
    requests.set(zmq::sockopt::linger, 0);
    requests.bind("inproc://zeromq.zap.01");
    checker_ = std::jthread([this, socket = std::move(requests)]() mutable { check_keys(socket); });
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { zmq.shutdown(); }

  bool has_key() const { return key_.has_value(); }

  zmq::socket_t listen_at(const HostPort& place) {
    zmq::socket_t socket = make_inbox(zmq, zmq::socket_type::router, kFrameBytes + 1024);
    if (key_) {
      socket.set(zmq::sockopt::curve_server, true);
      socket.set(zmq::sockopt::curve_secretkey, key_->secret);
      socket.set(zmq::sockopt::zap_domain, "troupe");
    }
    notice_dead_peers(socket);
    socket.set(zmq::sockopt::handshake_ivl, 10'000);
    socket.set(zmq::sockopt::sndhwm, 4);
    socket.set(zmq::sockopt::backlog, SOMAXCONN);
    socket.set(zmq::sockopt::ipv6, place.host == "*" || needs_ipv6(place.host));
    socket.bind(endpoint_of({resolve(place.host).value_or(place.host), place.port}));
    return socket;
  }

  /// It is not yet connected.
  zmq::socket_t client_for(const HostPort& place) {
    zmq::socket_t socket = make_outbox(zmq, zmq::socket_type::dealer);
    if (key_) {
      socket.set(zmq::sockopt::curve_serverkey, key_->public_half);
      socket.set(zmq::sockopt::curve_publickey, key_->public_half);
      socket.set(zmq::sockopt::curve_secretkey, key_->secret);
    }
    notice_dead_peers(socket);
    socket.set(zmq::sockopt::connect_timeout, 3000);
    socket.set(zmq::sockopt::reconnect_ivl_max, 250);
    socket.set(zmq::sockopt::ipv6, needs_ipv6(place.host));
    return socket;
  }

  zmq::context_t zmq;

 private:
  /// The protocol is ZeroMQ's RFC 27.
  void check_keys(zmq::socket_t& socket) const {
    for (;;) try {
        const zmq::multipart_t request(socket);
        std::array<char, 41> offered{};
        if (request.size() == 7 && request[6].size() == 32)
          zmq_z85_encode(offered.data(), request[6].data<uint8_t>(), request[6].size());
        zmq::multipart_t reply;
        const std::string status = key_->public_half == offered.data() ? "200" : "400";
        for (const std::string& part :
             std::array<std::string, 6>{"1.0", request[1].to_string(), status})
          reply.addstr(part);
        reply.send(socket);
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) return;
      }
  }

  std::optional<Key> key_;
  std::jthread checker_;
};

namespace {

class ZmqCaller final : public Caller {
 public:
  ZmqCaller(std::shared_ptr<TcpTransport::Context> context, HostPort coordinator)
      : context_(std::move(context)),
        coordinator_(std::move(coordinator)),
        events_(context_->zmq, zmq::socket_type::pair),
        socket_(context_->client_for(coordinator_)) {
    const std::string monitor = fmt::format("inproc://handshakes/{}", fresh_id());
    zmq_socket_monitor(socket_.handle(), monitor.c_str(),
                       ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                           ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    events_.connect(monitor);
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::sndhwm, 1);
    socket_.connect(endpoint_of(coordinator_));
  }
  ~ZmqCaller() override { zmq_socket_monitor(socket_.handle(), nullptr, 0); }

  std::optional<std::string> ask(const std::string& question, Duration wait) override {
    // One that came too late says nothing of the present.
    while (take_answer()) continue;
    std::ignore =
        zmq::send_multipart(socket_, std::array{zmq::buffer(kQuestion), zmq::buffer(question)},
                            zmq::send_flags::dontwait);
    zmq::pollitem_t answer{socket_.handle(), 0, ZMQ_POLLIN, 0};
    zmq_poll(&answer, 1, std::chrono::ceil<std::chrono::milliseconds>(wait).count());
    std::optional<std::string> text = take_answer();
    if (was_refused() && !text) {
      throw InputError(
          "{} refuses {}: it is not a coordinator, or it has {}", coordinator_.text(),
          context_->has_key() ? "this key" : "a node without a key",
          context_->has_key() ? "another key or none" : "a key, which --key must name");
    }
    return text;
  }

 private:
  std::optional<std::string> take_answer() {
    zmq::multipart_t answer;
    return answer.recv(socket_, ZMQ_DONTWAIT) ? std::optional(answer[0].to_string()) : std::nullopt;
  }

  /// A server that cannot open our greeting just hangs up. So does one that dies, but only once.
  bool was_refused() {
    const Time now = SteadyClock().now();
    std::erase_if(hang_ups_, [&](Time then) { return now - then > 3s; });
    for (zmq::multipart_t event; event.recv(events_, ZMQ_DONTWAIT);) {
      uint16_t kind = 0;
      std::memcpy(&kind, event[0].data(), sizeof kind);
      if (kind != ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL) return true;
      hang_ups_.push_back(now);
    }
    if (hang_ups_.size() < 5) return false;
    hang_ups_.clear();
    return receives_greeting();
  }

  /// A forwarder with no server behind it also closes connections, but sends no ZMTP signature
  /// first.
  bool receives_greeting() {
    zmq::socket_t stream(context_->zmq, zmq::socket_type::stream);
    stream.set(zmq::sockopt::linger, 0);
    stream.set(zmq::sockopt::rcvtimeo, 500);
    stream.set(zmq::sockopt::ipv6, needs_ipv6(coordinator_.host));
    stream.connect(endpoint_of(coordinator_));
    // The first message reports the connection. The second is its data, or empty for its end.
    zmq::multipart_t message;
    return message.recv(stream) && message.recv(stream) &&
           message[1].to_string_view().starts_with('\xff');
  }

  std::shared_ptr<TcpTransport::Context> context_;
  HostPort coordinator_;
  zmq::socket_t events_;
  zmq::socket_t socket_;
  std::vector<Time> hang_ups_;
};

/// An address is "host:port#recipient", or the coordinator's.
HostPort place_of(const Address& address, const HostPort& coordinator) {
  const size_t mark = address.find('#');
  return mark == Address::npos ? coordinator
                               : HostPort::parse(address.substr(0, mark), "a node's address");
}

Recipient recipient_of(const Address& address, uint64_t job) {
  const size_t mark = address.find('#');
  return mark == Address::npos ? job : std::strtoull(&address[mark + 1], nullptr, 16);
}

}  // namespace

TcpTransport::TcpTransport(std::optional<Key> key, int io_threads)
    : context_(std::make_shared<Context>(std::move(key), io_threads)) {}

TcpTransport::Listening TcpTransport::open(Options options, Answer answer) const try {
  ZmqWiring wiring{std::shared_ptr<zmq::context_t>(context_, &context_->zmq),
                   context_->listen_at(options.bind)};
  const std::string bound = wiring.inbox.get(zmq::sockopt::last_endpoint);
  if (options.advertised.port == 0)
    options.advertised.port = std::stoi(bound.substr(bound.rfind(':') + 1));
  const Recipient own = answer ? options.job : fresh_id();
  const Address address =
      answer ? kCoordinatorAddress : fmt::format("{}#{:x}", options.advertised.text(), own);

  wiring.connect = [&context = *context_, options](const Address& to) {
    const HostPort place = place_of(to, options.coordinator);
    zmq::socket_t socket = context.client_for(place);
    socket.connect(endpoint_of(place));
    return socket;
  };
  wiring.pack = [job = options.job](const Address& to, Packet packet) {
    Parts parts = cut_up(std::move(packet), kFrameBytes);
    const Recipient recipient = recipient_of(to, job);
    parts.emplace(parts.begin(), &recipient, sizeof recipient);
    return parts;
  };
  wiring.unpack = [own, answer = std::move(answer)](
                      Parts parts, zmq::socket_t& inbox) -> std::shared_ptr<Packet> {
    // The first part is the router's name for the connection.
    if (parts.size() < 3) return nullptr;
    if (answer && parts[1].to_string_view() == kQuestion) {
      std::array reply{std::move(parts[0]), zmq::message_t(answer(parts[2].to_string()))};
      std::ignore = zmq::send_multipart(inbox, reply, zmq::send_flags::dontwait);
      return nullptr;
    }
    if (parts[1] != zmq::message_t(&own, sizeof own)) return nullptr;
    parts.erase(parts.begin(), parts.begin() + 2);
    return put_together(std::move(parts), kFrameBytes);
  };
  return {make_zmq_endpoint(address, std::move(wiring), options.inbox_bytes), options.advertised};
} catch (const zmq::error_t& error) {
  throw InputError("cannot listen at {}: {}; choose another address with --bind",
                   options.bind.text(), error.what());
}

std::unique_ptr<Caller> TcpTransport::call(const HostPort& coordinator) const {
  return std::make_unique<ZmqCaller>(context_, coordinator);
}

}  // namespace troupe
