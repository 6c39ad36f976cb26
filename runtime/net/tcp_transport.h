#pragma once

#include "runtime/core/clock.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/host_port.h"
#include "runtime/net/key.h"

namespace troupe {

/// The address of the coordinator over TCP, by whatever name each node reaches it.
inline constexpr const char* kCoordinatorAddress = "coordinator";

/// Asks the coordinator questions over a connection of its own, which bulk traffic cannot hold up.
class Caller {
 public:
  virtual ~Caller() = default;

  /// Nothing if no answer came in time. Throws InputError if the other side refuses the key.
  virtual std::optional<std::string> ask(const std::string& question, Duration wait) = 0;
};

/// Endpoints on ZeroMQ over TCP. With a key, every connection is encrypted, and both of its ends
/// prove that they have that key. A process should have only one: in libzmq 4.3.4, closing one
/// context can crash CURVE in another.
class TcpTransport {
 public:
  struct Options {
    HostPort bind;
    HostPort advertised;  ///< Without a port, it has the one that was bound.
    HostPort coordinator;
    uint64_t job = 0;  ///< Packets for another job's coordinator are dropped.
    size_t inbox_bytes = size_t{64} << 20U;
  };
  /// Runs on the endpoint's own thread.
  using Answer = std::function<std::string(const std::string& question)>;

  struct Listening {
    std::unique_ptr<Endpoint> endpoint;
    HostPort advertised;
  };

  TcpTransport(std::optional<Key> key, int io_threads);

  /// With `answer` it is the coordinator's. Any other gets an address that no node had before.
  /// Throws InputError if it cannot listen. Both of these may outlive the transport.
  Listening open(Options options, Answer answer = nullptr) const;
  std::unique_ptr<Caller> call(const HostPort& coordinator) const;

  class Context;

 private:
  std::shared_ptr<Context> context_;
};

}  // namespace troupe
