#include "runtime/core/buffer.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "runtime/core/arithmetic.h"

namespace troupe {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20U;

}  // namespace

Buffer::Buffer(std::shared_ptr<const void> owner, void* data, size_t size, MemoryId memory)
    : owner_(std::move(owner)),
      data_(static_cast<std::byte*>(data)),
      size_(size),
      memory_(memory) {}

Buffer Buffer::allocate(size_t size) {
  if (size == 0) return {};
  const size_t alignment = size >= kHugePageBytes ? kHugePageBytes : kAlignment;
  void* data = std::aligned_alloc(alignment, round_up(size, alignment));
  if (data == nullptr) throw std::bad_alloc();
  // Matrix products stride through large tensors, and would miss the TLB on small pages.
  if (size >= kHugePageBytes) madvise(data, size, MADV_HUGEPAGE);
  std::fill_n(static_cast<std::byte*>(data), size, std::byte{});
  return {std::shared_ptr<void>(data, &std::free), data, size};
}

Buffer Buffer::reserve(size_t size) {
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  // Not at the start, where a huge page could be nearly all waste.
  if (size > kHugePageBytes)
    madvise(static_cast<std::byte*>(data) + kHugePageBytes, size - kHugePageBytes, MADV_HUGEPAGE);
  return {std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); }), data, size};
}

Buffer Buffer::copy_of(std::span<const std::byte> bytes) {
  Buffer copy = allocate(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

Buffer Buffer::slice(size_t offset, size_t size) const {
  if (offset > size_ || size > size_ - offset) {
    throw std::out_of_range(
        fmt::format("{} bytes at {} lie outside a buffer of {}", size, offset, size_));
  }
  return {owner_, data_ + offset, size, memory_};
}

}  // namespace troupe
