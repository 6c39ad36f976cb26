#include "runtime/cluster/fallback_store.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ranges>
#include <set>

#include "runtime/checkpoint/row_files.h"
#include "runtime/store/local_store.h"

namespace troupe {
namespace {

/// Only the coordinator removes checkpoints, and it cannot reach a shard's directory on another
/// host.
constexpr size_t kMaxUncommittedCount = 5;

class FallbackStore final : public Store {
 public:
  FallbackStore(std::shared_ptr<Store> remote, std::filesystem::path directory, Warn warn)
      : remote_(std::move(remote)), directory_(std::move(directory)), warn_(std::move(warn)) {}

  std::vector<std::string> list() const override {
    auto names = local_->list() | std::ranges::to<std::set>();
    // Before the first claim, a failure is a mistake in the set-up.
    if (names.empty()) return refresh_listing();
    try_remote([&] { refresh_listing(); });
    const std::lock_guard lock(mutex_);
    names.insert_range(last_listing_);
    return {names.begin(), names.end()};
  }

  size_t size(const std::string& name) const override { return find_store(name).size(name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    find_store(name).read(name, offset, bytes);
  }

  void write(const std::string& name, std::span<const Buffer> parts) override {
    if (try_remote([&] { remote_->write(name, parts); })) return;
    prepare_directory();
    local_->write(name, parts);
  }
  void sync(const std::string& name) override { find_store(name).sync(name); }

  /// A manifest on the remote store promises that its files are there too.
  void publish(const std::string& name, const Buffer& content) override {
    if (!name.ends_with(".manifest")) return remote_->publish(name, content);
    bool is_complete = false;
    const auto publish_if_complete = [&] {
      is_complete = has_all_files(*remote_, decode_manifest(content));
      if (!is_complete) return;
      remote_->publish(name, content);
      const std::lock_guard lock(mutex_);
      last_listing_.push_back(name);
      may_prune_remote_ = true;
    };
    if (try_remote(publish_if_complete) && is_complete) return;
    may_prune_remote_ = false;
    prepare_directory();
    local_->publish(name, content);
  }

  /// The local copy tells a coordinator its generation when it cannot list the remote store.
  bool claim(const std::string& name) override {
    const bool is_claimed = remote_->claim(name);
    if (is_claimed && name.starts_with("generation-")) local_->claim(name);
    return is_claimed;
  }

  void remove(const std::string& name) override {
    if (!name.starts_with("cut-")) return remote_->remove(name);
    if (may_prune_remote_ && list_checkpoints(*local_).empty())
      try_remote([&] { remote_->remove(name); });
    local_->remove(name);
  }

 private:
  /// Returns whether the remote store carried out `operation`.
  bool try_remote(const std::function<void()>& operation) const try {
    operation();
    return true;
  } catch (const StoreUnavailable&) {
    may_prune_remote_ = false;
    return false;
  }

  std::vector<std::string> refresh_listing() const {
    const std::vector<std::string> names = remote_->list();
    const std::lock_guard lock(mutex_);
    return last_listing_ = names;
  }

  Store& find_store(const std::string& name) const {
    return std::filesystem::exists(directory_ / name) ? *local_ : *remote_;
  }

  void prepare_directory() {
    std::filesystem::create_directories(directory_);
    std::call_once(warned_, warn_,
                   "checkpoints cannot be uploaded; writing to " + directory_.string());
    std::set<std::string, std::greater<>> checkpoints;
    for (const std::string& file : local_->list()) {
      if (file.starts_with("cut-")) checkpoints.insert(file.substr(0, file.find('.')));
    }
    if (checkpoints.size() > kMaxUncommittedCount)
      remove_uncommitted(*local_, *std::next(checkpoints.begin(), kMaxUncommittedCount));
  }

  std::shared_ptr<Store> remote_;
  std::filesystem::path directory_;
  std::shared_ptr<Store> local_ = open_local_store(directory_);
  Warn warn_;
  std::once_flag warned_;
  mutable std::mutex mutex_;
  mutable std::vector<std::string> last_listing_;  ///< Of the remote store.
  /// False after a failure, until a checkpoint is uploaded whole: listings may be stale, and the
  /// remote checkpoints may be the only complete ones.
  mutable std::atomic<bool> may_prune_remote_ = true;
};

}  // namespace

std::shared_ptr<Store> add_local_fallback(std::shared_ptr<Store> remote,
                                          std::filesystem::path directory, Warn warn) {
  return std::make_shared<FallbackStore>(std::move(remote), std::move(directory), std::move(warn));
}

bool has_all_files(const Store& store, const Manifest& manifest) {
  const std::vector<std::string> names = store.list();
  for (const ShardFile& file : manifest.files) {
    if (!std::ranges::binary_search(names, file.name)) return false;
    for (size_t index = 0; index < file.row_files.size(); ++index) {
      if (!std::ranges::binary_search(names, row_file_name(file.name, index))) return false;
    }
  }
  return true;
}

}  // namespace troupe
