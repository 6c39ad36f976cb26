#include "runtime/checkpoint/catalogue.h"

#include <algorithm>
#include <charconv>
#include <regex>
#include <set>
#include <system_error>

namespace troupe {
namespace {

constexpr std::string_view kClaimPrefix = "generation-";
constexpr std::string_view kCheckpointPrefix = "cut-";
constexpr size_t kMaxManifestBytes = size_t{1} << 30U;

std::string checkpoint_of(const std::string& file) { return file.substr(0, file.find('.')); }

std::string manifest_name(const std::string& checkpoint) { return checkpoint + ".manifest"; }

/// Other files are the user's, such as a backup of a manifest, and are never removed.
bool is_checkpoint_file(const std::string& file) {
  static const std::regex kPattern(
      R"(cut-\d{6,}-\d{8,}\.(manifest((\.[0-9a-f]{16})?\.draft)?|shard\d+(\.rows\d+)?))");
  return std::regex_match(file, kPattern);
}

uint32_t latest_generation(const Store& store) {
  uint32_t latest = 0;
  for (const std::string& file : store.list()) {
    // A copy of the folder may have left out the claims, which are empty.
    if (!file.starts_with(kClaimPrefix) && !file.starts_with(kCheckpointPrefix)) continue;
    uint32_t generation = 0;
    std::from_chars(file.data() + file.find('-') + 1, file.data() + file.size(), generation);
    latest = std::max(latest, generation);
  }
  return latest;
}

std::string best_named_by(const Store& store, const std::string& checkpoint) try {
  return open_checkpoint(store, checkpoint).manifest.best.value_or(Best{}).checkpoint;
} catch (const DamagedCheckpoint&) {
  return "";
}

}  // namespace

std::string checkpoint_name(uint32_t generation, uint32_t cut) {
  return fmt::format("{}{:06}-{:08}", kCheckpointPrefix, generation, cut);
}

std::string shard_file_name(const std::string& checkpoint, int shard) {
  return fmt::format("{}.shard{}", checkpoint, shard);
}

std::vector<std::string> list_checkpoints(const Store& store) {
  std::vector<std::string> names;
  for (const std::string& file : store.list()) {
    if (file == manifest_name(checkpoint_of(file)) && is_checkpoint_file(file)) {
      names.push_back(checkpoint_of(file));
    }
  }
  std::ranges::reverse(names);
  return names;
}

Checkpoint open_checkpoint(const Store& store, const std::string& name) {
  try {
    const size_t size = store.size(manifest_name(name));
    if (size > kMaxManifestBytes)
      throw DamagedCheckpoint("its manifest is past the limit of 1 GiB");
    const Buffer bytes = Buffer::allocate(size);
    store.read(manifest_name(name), 0, bytes.as<std::byte>());
    return {name, decode_manifest(bytes)};
  } catch (const std::system_error& error) {
    rethrow_read_error(error);
  }
}

std::optional<Checkpoint> newest_sound_checkpoint(
    const Store& store, const Warn& warn, const std::function<void(const Checkpoint&)>& inspect) {
  constexpr int kMaxRelistings = 20;
  std::vector<std::string> names = list_checkpoints(store);
  std::string damage;
  int relistings = 0;
  for (size_t next = 0; next < names.size();) {
    if (!damage.empty()) warn(damage + "; falling back to the one before");
    const std::string name = names[next++];
    try {
      Checkpoint checkpoint = open_checkpoint(store, name);
      inspect(checkpoint);
      return checkpoint;
    } catch (const DamagedCheckpoint& error) {
      damage = fmt::format("checkpoint {} is damaged: {}", name, error.what());
    }
    // A job that is still running may have replaced it while we read.
    if (auto now = list_checkpoints(store); now != names && ++relistings <= kMaxRelistings) {
      names = std::move(now);
      next = 0;
      damage.clear();
    }
  }
  if (damage.empty()) return {};
  throw InputError("{}; there is no earlier one", damage);
}

uint32_t claim_generation(Store& store, uint32_t own) {
  const uint32_t latest = latest_generation(store);
  if (own != 0 && own != latest) throw Superseded();
  if (!store.claim(fmt::format("{}{:06}", kClaimPrefix, latest + 1))) throw Superseded();
  return latest + 1;
}

void publish_manifest(Store& store, const Checkpoint& checkpoint) {
  store.publish(manifest_name(checkpoint.name), encode_manifest(checkpoint.manifest));
}

void commit_checkpoint(Store& store, uint32_t generation, const Checkpoint& checkpoint, size_t keep,
                       const std::vector<std::string>& passed_over) {
  if (latest_generation(store) != generation) throw Superseded();
  publish_manifest(store, checkpoint);
  // Manifests go first, so that none is ever left without its files.
  for (const std::string& name : passed_over) store.remove(manifest_name(name));
  const std::vector<std::string> committed = list_checkpoints(store);
  std::set<std::string> best{checkpoint.manifest.best.value_or(Best{}).checkpoint};
  for (size_t i = 0; i < committed.size(); ++i) {
    if (i < keep && committed.size() > keep && checkpoint.manifest.best)
      best.insert(best_named_by(store, committed[i]));
    if (i >= keep && !best.contains(committed[i])) store.remove(manifest_name(committed[i]));
  }
  remove_uncommitted(store, checkpoint.name);
}

void remove_uncommitted(Store& store, const std::string& name) {
  const std::vector<std::string> committed = list_checkpoints(store);
  for (const std::string& file : store.list()) {
    const std::string checkpoint = checkpoint_of(file);
    if (checkpoint <= name && !std::ranges::contains(committed, checkpoint) &&
        is_checkpoint_file(file)) {
      store.remove(file);
    }
  }
}

}  // namespace troupe
