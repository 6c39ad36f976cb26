#include "runtime/core/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

namespace troupe {

struct BufferPool::Shelf {
  std::mutex mutex;
  std::vector<Buffer> idle;

  /// The one returned last, which is the likeliest to be in cache; empty if there is none.
  Buffer take(size_t size) {
    const std::lock_guard lock(mutex);
    const auto found = std::ranges::find(idle.rbegin(), idle.rend(), size, &Buffer::size);
    if (found == idle.rend()) return {};
    Buffer buffer = std::move(*found);
    idle.erase(std::next(found).base());
    return buffer;
  }

  void put(const Buffer& buffer) {
    const std::lock_guard lock(mutex);
    idle.push_back(buffer);
  }
};

BufferPool::BufferPool(std::function<Buffer(size_t)> allocate)
    : allocate_(std::move(allocate)), shelf_(std::make_shared<Shelf>()) {}

Buffer BufferPool::take(size_t size) {
  if (size == 0) return {};
  Buffer buffer = shelf_->take(size);
  if (buffer.empty()) buffer = allocate_(size);
  const auto put_back = [shelf = shelf_, buffer](void*) { shelf->put(buffer); };
  return {std::shared_ptr<void>(nullptr, put_back), buffer.data(), size, buffer.memory()};
}

Buffer BufferPool::take_part(size_t size) { return take(std::bit_ceil(size)).slice(0, size); }

}  // namespace troupe
