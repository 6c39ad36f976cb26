#pragma once

#include <filesystem>

#include "runtime/checkpoint/catalogue.h"

namespace troupe {

/// The checkpoints of `remote`. The files that it does not take, as when credentials have expired,
/// go to `directory` on this host instead, with a warning.
std::shared_ptr<Store> add_local_fallback(std::shared_ptr<Store> remote,
                                          std::filesystem::path directory, Warn warn);

/// Whether `store` has all the files that `manifest` names.
bool has_all_files(const Store& store, const Manifest& manifest);

}  // namespace troupe
