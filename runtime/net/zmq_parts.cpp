#include "runtime/net/zmq_parts.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/handover.h"
#include "runtime/core/range.h"

namespace troupe {
namespace {

/// A part that borrows `bytes`, and keeps `owner` until ZeroMQ is done with them.
template <class Owner>
zmq::message_t lend(void* bytes, size_t size, std::unique_ptr<Owner> owner) {
  const auto release = [](void* /*bytes*/, void* held) {
    note_taken(held);
    delete static_cast<Owner*>(held);
  };
  note_given(owner.get());
  return {bytes, size, release, owner.release()};
}

Buffer join(std::span<zmq::message_t> parts) {
  if (parts.size() == 1 && reinterpret_cast<uintptr_t>(parts[0].data()) % sizeof(uint64_t) == 0) {
    const auto part = std::make_shared<zmq::message_t>(std::move(parts[0]));
    return {part, part->data(), part->size()};
  }
  size_t size = 0;
  for (const zmq::message_t& part : parts) size += part.size();
  Buffer frame = Buffer::allocate(size);
  std::byte* next = frame.data();
  for (zmq::message_t& part : parts) {
    next = std::copy_n(part.data<std::byte>(), part.size(), next);
    part.rebuild();
  }
  return frame;
}

}  // namespace

Parts cut_up(Packet packet, size_t limit_bytes) {
  Parts parts;
  for (const Buffer& frame : packet.frames) {
    for (size_t index = 0; index <= frame.size() / limit_bytes; ++index) {
      const Range part = part_of({0, frame.size()}, index, limit_bytes);
      parts.push_back(part.count == 0 ? zmq::message_t()
                                      : lend(frame.data() + part.first, part.count,
                                             std::make_unique<Buffer>(frame)));
    }
  }
  auto owner = std::make_unique<Packet>(std::move(packet));
  const std::span header(owner->header);
  parts.push_back(lend(header.data(), header.size_bytes(), std::move(owner)));
  return parts;
}

std::shared_ptr<Packet> put_together(Parts parts, size_t limit_bytes) {
  auto packet = std::make_shared<Packet>();
  packet->header.resize(parts.back().size() / sizeof(uint64_t));
  const std::span header = std::as_writable_bytes(std::span(packet->header));
  std::copy_n(parts.back().data<std::byte>(), header.size(), header.data());
  for (size_t first = 0, last = 0; last + 1 < parts.size(); ++last) {
    if (parts[last].size() >= limit_bytes) continue;
    packet->frames.push_back(join(std::span(parts).subspan(first, last + 1 - first)));
    first = last + 1;
  }
  return packet;
}

}  // namespace troupe
