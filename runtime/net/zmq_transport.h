#pragma once

#include <memory>

#include "runtime/net/endpoint.h"

namespace zmq {
class context_t;
}

namespace troupe {

/// Endpoints of the processes of one machine, over ipc://. Frames are sent from where they lie, in
/// host memory.
class ZmqTransport {
 public:
  struct Limits {
    size_t frame_bytes = size_t{64} << 20U;  ///< Longer frames are cut. All nodes must agree.
    size_t inbox_bytes = size_t{64} << 20U;  ///< Received, but not yet dropped by the receiver.
  };

  explicit ZmqTransport(Limits limits);

  /// The endpoint may outlive the transport. Throws RunError if it cannot listen at `address`.
  std::unique_ptr<Endpoint> open(const Address& address);

 private:
  Limits limits_;
  std::shared_ptr<zmq::context_t> context_;
};

}  // namespace troupe
