#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace troupe {

/// Where bytes live: in host memory, or on the GPU with this ordinal.
using MemoryId = int;
inline constexpr MemoryId kHostMemory = -1;

/// A view of bytes that keeps them alive. Copies and slices share the bytes, and may be dropped on
/// any thread. By convention nobody writes to a buffer once it has been sent.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  Buffer(std::shared_ptr<const void> owner, void* data, size_t size, MemoryId memory = kHostMemory);

  /// Zeroed, aligned host memory.
  static Buffer allocate(size_t size);
  /// Zeroed host memory that takes no room until it is touched, and goes back to the system at
  /// once.
  static Buffer reserve(size_t size);
  static Buffer copy_of(std::span<const std::byte> bytes);

  /// Takes over a vector or string.
  template <class Container>
  static Buffer holding(Container elements) {
    const auto owner = std::make_shared<Container>(std::move(elements));
    return {owner, owner->data(), std::span(*owner).size_bytes()};
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  MemoryId memory() const { return memory_; }

  /// Throws std::out_of_range if the slice does not lie within the buffer.
  Buffer slice(size_t offset, size_t size) const;

  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data_), size_ / sizeof(T)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  MemoryId memory_ = kHostMemory;
};

}  // namespace troupe
