#pragma once

#include "runtime/net/endpoint.h"

namespace troupe {

/// For the processes of one user on one machine, all of whose endpoints must be wrapped so. The
/// frames of a large packet are copied once, into memory that the sender shares with that peer, and
/// are read in place. `carrier` takes word of them, and all other packets: also those past
/// `peer_bytes`, counted as a ByteBudget does.
std::unique_ptr<Endpoint> with_shared_memory(std::unique_ptr<Endpoint> carrier, size_t peer_bytes);

}  // namespace troupe
