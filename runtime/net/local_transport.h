#pragma once

#include <memory>

#include "runtime/net/endpoint.h"

namespace troupe {

/// Endpoints within one process. The sender's thread hands a packet over whole, so its frames are
/// not copied and may lie on a GPU.
class LocalTransport {
 public:
  /// An endpoint takes `inbox_bytes` off its senders' budgets.
  explicit LocalTransport(size_t inbox_bytes);

  /// The endpoint may outlive the transport. Packets wait for one that is not yet listening.
  std::unique_ptr<Endpoint> open(const Address& address);

 private:
  class Mailboxes;
  class LocalEndpoint;

  std::shared_ptr<Mailboxes> mailboxes_;
};

}  // namespace troupe
