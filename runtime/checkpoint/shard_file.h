#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/store/store.h"

namespace troupe {

/// Writes a shard's dense state, once its rows are written and noted in `file`, and syncs it all.
ShardFile finish_shard_file(Store& store, ShardFile file, std::span<const Stretch> stretches);

/// The checkpoint's parameter with the name and shape of `parameter`, or null.
const Parameter* find_saved(const Manifest& manifest, const Parameter& parameter);

/// Fills `stretch`, of a model laid out as `layout`, with each parameter that the checkpoint has,
/// however many shards wrote it. Reads only the pieces needed. Throws DamagedCheckpoint.
void load_stretch(const Store& store, const Manifest& manifest, const Layout& layout,
                  const Stretch& stretch);

/// Reads all of a checkpoint. Throws DamagedCheckpoint.
void verify(const Store& store, const Manifest& manifest);

}  // namespace troupe
