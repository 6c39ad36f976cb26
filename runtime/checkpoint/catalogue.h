#pragma once

#include <functional>
#include <optional>

#include "runtime/checkpoint/manifest.h"
#include "runtime/store/store.h"

// The checkpoints and generations in a store, and the names of their files.
namespace troupe {

/// Another coordinator has taken the job over.
class Superseded : public RunError {
 public:
  Superseded() : RunError("another coordinator has taken over this job") {}
};

struct Checkpoint {
  std::string name;
  Manifest manifest;
};

/// Later checkpoints' names sort after earlier ones'.
std::string checkpoint_name(uint32_t generation, uint32_t cut);
std::string shard_file_name(const std::string& checkpoint, int shard);

/// The committed checkpoints, newest first.
std::vector<std::string> list_checkpoints(const Store& store);
/// Throws DamagedCheckpoint.
Checkpoint open_checkpoint(const Store& store, const std::string& name);

/// Told of each damaged checkpoint that is passed over.
using Warn = std::function<void(const std::string&)>;

/// The newest checkpoint that `inspect` reads without throwing DamagedCheckpoint; nothing if the
/// store has none. Throws InputError if all are damaged.
std::optional<Checkpoint> newest_sound_checkpoint(
    const Store& store, const Warn& warn, const std::function<void(const Checkpoint&)>& inspect);

/// Claims the generation after `own`, or after all others if `own` is 0. Throws Superseded.
uint32_t claim_generation(Store& store, uint32_t own);

/// Makes a checkpoint, whose shard files are synced, count.
void publish_manifest(Store& store, const Checkpoint& checkpoint);
/// Publishes it, then removes those `passed_over` as damaged, and all but the newest `keep` others
/// and the best ones that those name.
/// Throws Superseded, having done nothing, if `generation` is not the latest.
void commit_checkpoint(Store& store, uint32_t generation, const Checkpoint& checkpoint, size_t keep,
                       const std::vector<std::string>& passed_over = {});

/// Removes the files of checkpoints up to `name` that were never committed.
void remove_uncommitted(Store& store, const std::string& name);

}  // namespace troupe
