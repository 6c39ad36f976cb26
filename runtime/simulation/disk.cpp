#include "runtime/simulation/disk.h"

#include <algorithm>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

namespace troupe {

class SimulatedDisk::View final : public DiskView {
 public:
  explicit View(SimulatedDisk& disk) : disk_(disk), store_(*disk.store_) {}

  std::vector<std::string> list() const override { return store_.list(); }
  size_t size(const std::string& name) const override { return store_.size(name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    store_.read(name, offset, bytes);
  }

  void write(const std::string& name, std::span<const Buffer> parts) override {
    before_change(name);
    store_.write(name, disk_.fillings_ > 0 ? parts.first(parts.size() / 2) : parts);
    unsynced_.insert(name);
    require_room(name);
  }

  void sync(const std::string& name) override {
    before_change(name);
    store_.sync(name);
    unsynced_.erase(name);
  }

  void publish(const std::string& name, const Buffer& content) override {
    before_change(name);
    require_room(name);
    store_.publish(name, content);
  }

  bool claim(const std::string& name) override {
    before_change(name);
    require_room(name);
    return store_.claim(name);
  }

  void remove(const std::string& name) override {
    before_change(name);
    store_.remove(name);
  }

  void lose_power() override {
    const std::vector<std::string> present = store_.list();
    for (const std::string& name : std::exchange(unsynced_, {})) {
      if (!std::ranges::binary_search(present, name)) continue;
      const Buffer kept =
          Buffer::allocate(static_cast<size_t>(disk_.dice_.unit() * store_.size(name)));
      store_.read(name, 0, kept.as<std::byte>());
      disk_.dice_.chance(0.5) ? store_.remove(name) : store_.write(name, {&kept, 1});
    }
  }

  void fail_soon(std::function<void()> on_failure) override {
    if (changes_left_) return;
    changes_left_ = disk_.dice_.below(4);
    on_failure_ = std::move(on_failure);
  }

 private:
  void before_change(const std::string& name) {
    if (!changes_left_ || (*changes_left_)-- > 0) return;
    if (on_failure_) std::exchange(on_failure_, nullptr)();
    throw std::system_error(EIO, std::generic_category(), "cannot change " + name);
  }

  void require_room(const std::string& name) const {
    if (disk_.fillings_ > 0)
      throw std::system_error(ENOSPC, std::generic_category(), "cannot write " + name);
  }

  SimulatedDisk& disk_;
  Store& store_;
  std::set<std::string> unsynced_;
  std::optional<int> changes_left_;
  std::function<void()> on_failure_;
};

std::shared_ptr<DiskView> SimulatedDisk::view() { return std::make_shared<View>(*this); }

std::function<void()> SimulatedDisk::fill() {
  ++fillings_;
  return [this] { --fillings_; };
}

}  // namespace troupe
