#include "runtime/store/memory_store.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <system_error>

namespace troupe {
namespace {

class MemoryStore final : public Store {
 public:
  std::vector<std::string> list() const override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    names.reserve(files_.size());
    for (const auto& file : files_) names.push_back(file.first);
    return names;
  }

  size_t size(const std::string& name) const override {
    const std::lock_guard lock(mutex_);
    return content(name).size();
  }

  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    const std::lock_guard lock(mutex_);
    const Bytes& file = content(name);
    if (offset > file.size() || bytes.size() > file.size() - offset) {
      throw std::system_error(ENODATA, std::generic_category(), name + " is cut off");
    }
    std::copy_n(file.data() + offset, bytes.size(), bytes.data());
  }

  void write(const std::string& name, std::span<const Buffer> parts) override {
    Bytes file;
    for (const Buffer& part : parts) file.append_range(part.as<const std::byte>());
    const std::lock_guard lock(mutex_);
    files_[name] = std::move(file);
  }

  void sync(const std::string& /*name*/) override {}

  void publish(const std::string& name, const Buffer& bytes) override { write(name, {&bytes, 1}); }

  bool claim(const std::string& name) override {
    const std::lock_guard lock(mutex_);
    return files_.try_emplace(name).second;
  }

  void remove(const std::string& name) override {
    const std::lock_guard lock(mutex_);
    files_.erase(name);
  }

 private:
  using Bytes = std::vector<std::byte>;

  const Bytes& content(const std::string& name) const {
    const auto found = files_.find(name);
    if (found == files_.end()) {
      throw std::system_error(ENOENT, std::generic_category(), "cannot open " + name);
    }
    return found->second;
  }

  mutable std::mutex mutex_;
  std::map<std::string, Bytes> files_;
};

}  // namespace

std::shared_ptr<Store> make_memory_store() { return std::make_shared<MemoryStore>(); }

}  // namespace troupe
