#include "runtime/net/shared_memory.h"

#include <sys/shm.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <vector>

#include "runtime/core/arithmetic.h"
#include "runtime/core/fresh_id.h"

namespace troupe {
namespace {

/// A socket is as quick for a smaller packet. A larger one would keep too much memory.
constexpr size_t kLeastBytes = size_t{32} << 10U;
constexpr size_t kMostBytes = size_t{256} << 20U;
/// These are for each peer. The kernel allows a few thousand in all.
constexpr size_t kMostTrays = 8;

/// Shared memory for one packet at a time. It is System V's, which needs no room in /dev/shm, and
/// which the kernel frees once no process has it, however they ended.
class Tray {
 public:
  /// The start of the memory.
  struct alignas(Buffer::kAlignment) Label {
    uint64_t mark;  ///< Random, since the kernel uses an id again.
    std::atomic<bool> is_loaded;
  };

  /// Null if the system has none left.
  static std::shared_ptr<Tray> make(size_t bytes) {
    const int id = shmget(IPC_PRIVATE, sizeof(Label) + bytes, S_IRUSR | S_IWUSR);
    std::shared_ptr<Tray> tray = open(id);
    shmctl(id, IPC_RMID, nullptr);
    if (tray) tray->label().mark = fresh_id();
    return tray;
  }

  /// Null if its maker has let go of it.
  static std::shared_ptr<Tray> open(int id) {
    void* start = shmat(id, nullptr, 0);
    if (reinterpret_cast<intptr_t>(start) == -1) return nullptr;
    return std::make_shared<Tray>(id, start);
  }

  Tray(int id, void* start)
      : id_(id), start_(start, shmdt), bytes_(status().shm_segsz - sizeof(Label)) {}

  int id() const { return id_; }
  Label& label() const { return *static_cast<Label*>(start_.get()); }
  std::span<std::byte> room() const { return {reinterpret_cast<std::byte*>(&label() + 1), bytes_}; }
  bool is_shared() const { return status().shm_nattch > 1; }

 private:
  shmid_ds status() const {
    shmid_ds status{};
    shmctl(id_, IPC_STAT, &status);
    return status;
  }

  int id_;
  std::unique_ptr<void, int (*)(const void*)> start_;
  size_t bytes_;
};

using Trays = std::vector<std::shared_ptr<Tray>>;

/// Each packet gets a last frame of these words, which is empty if the others travel with it.
enum Slip : size_t { kId, kMark, kFirstSize };

size_t room_for(size_t frame_bytes) { return round_up(frame_bytes, Buffer::kAlignment); }

class SharedMemoryEndpoint final : public Endpoint {
 public:
  SharedMemoryEndpoint(std::unique_ptr<Endpoint> carrier, size_t peer_bytes)
      : peer_bytes_(peer_bytes), carrier_(std::move(carrier)) {}

  const Address& address() const override { return carrier_->address(); }

  void listen(Receiver receiver) override {
    carrier_->listen([this, deliver = std::move(receiver)](std::shared_ptr<Packet> packet) {
      if (unload(packet->frames)) deliver(std::move(packet));
    });
  }

  void send(const Address& to, Packet packet) override {
    size_t bytes = 0;
    for (const Buffer& frame : packet.frames) bytes += room_for(frame.size());
    const bool is_worth_it = bytes >= kLeastBytes && bytes <= kMostBytes;
    if (const Tray* tray = is_worth_it ? empty_tray(own_[to], bytes) : nullptr) {
      packet.frames = {load(*tray, packet.frames)};
    } else {
      packet.frames.emplace_back();
    }
    carrier_->send(to, std::move(packet));
  }

  void disconnect(const Address& peer) override {
    own_.erase(peer);
    carrier_->disconnect(peer);
  }

 private:
  /// Null if the peer holds all that it may.
  const Tray* empty_tray(Trays& trays, size_t bytes) const {
    const Tray* found = nullptr;
    size_t kept_bytes = 0;
    // A stall loads many trays, which go again afterward.
    std::erase_if(trays, [&](const auto& tray) {
      const size_t room = tray->room().size();
      if (!tray->label().is_loaded) {
        if (room < bytes || (found != nullptr && kept_bytes + room > peer_bytes_)) return true;
        if (found == nullptr) found = tray.get();
      }
      kept_bytes += room;
      return false;
    });
    if (found != nullptr) return found;
    const size_t room = std::bit_ceil(bytes);
    const bool fits =
        trays.size() < ByteBudget::kAlwaysAdmitted || kept_bytes + room <= peer_bytes_;
    auto tray = fits && trays.size() < kMostTrays ? Tray::make(room) : nullptr;
    return tray ? trays.emplace_back(std::move(tray)).get() : nullptr;
  }

  static Buffer load(const Tray& tray, const Frames& frames) {
    std::vector<uint64_t> slip{static_cast<uint64_t>(tray.id()), tray.label().mark};
    std::byte* next = tray.room().data();
    for (const Buffer& frame : frames) {
      std::copy_n(frame.data(), frame.size(), next);
      next += room_for(slip.emplace_back(frame.size()));
    }
    tray.label().is_loaded = true;
    return Buffer::holding(std::move(slip));
  }

  /// False if the packet is lost, since its sender has gone.
  bool unload(Frames& frames) {
    if (frames.empty()) return false;
    const Buffer last = std::move(frames.back());
    frames.pop_back();
    const std::span slip = last.as<const uint64_t>();
    if (slip.size() < kFirstSize) return true;
    const std::shared_ptr<Tray> tray = peers_tray(static_cast<int>(slip[kId]), slip[kMark]);
    if (!tray || !tray->label().is_loaded) return false;
    const auto hand_back = [tray](void*) { tray->label().is_loaded = false; };
    const Buffer room(std::shared_ptr<void>(nullptr, hand_back), tray->room().data(),
                      tray->room().size());
    size_t offset = 0;
    for (const uint64_t size : slip.subspan(kFirstSize)) {
      frames.push_back(size == 0 ? Buffer() : room.slice(offset, size));
      offset += room_for(size);
    }
    return true;
  }

  std::shared_ptr<Tray> peers_tray(int id, uint64_t mark) {
    if (const auto known = peers_.find(mark); known != peers_.end()) return known->second;
    std::erase_if(peers_, [](const auto& entry) { return !entry.second->is_shared(); });
    std::shared_ptr<Tray> tray = Tray::open(id);
    return tray && tray->label().mark == mark ? peers_[mark] = std::move(tray) : nullptr;
  }

  size_t peer_bytes_;
  std::map<Address, Trays> own_;
  std::map<uint64_t, std::shared_ptr<Tray>>
      peers_;  ///< By mark. Only the receiver's thread uses it.
  std::unique_ptr<Endpoint> carrier_;
};

}  // namespace

std::unique_ptr<Endpoint> with_shared_memory(std::unique_ptr<Endpoint> carrier, size_t peer_bytes) {
  return std::make_unique<SharedMemoryEndpoint>(std::move(carrier), peer_bytes);
}

}  // namespace troupe
