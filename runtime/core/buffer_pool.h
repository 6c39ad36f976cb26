#pragma once

#include <functional>
#include <memory>

#include "runtime/core/buffer.h"

namespace troupe {

/// Recycles buffers, so that a steady stream of equal messages allocates no tensors. It keeps as
/// many of each size as were ever in use at once. Buffers may outlive the pool.
class BufferPool {
 public:
  explicit BufferPool(std::function<Buffer(size_t)> allocate = Buffer::allocate);

  /// A buffer that nobody else holds. It is fresh from `allocate`, or as its last user left it.
  Buffer take(size_t size);
  /// The same for sizes that vary: it is the start of a buffer of one of a few sizes.
  Buffer take_part(size_t size);

 private:
  struct Shelf;

  std::function<Buffer(size_t)> allocate_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace troupe
