#pragma once

#include <filesystem>
#include <memory>

#include "runtime/store/store.h"

namespace troupe {

/// A folder of this machine. The first claim creates it.
std::shared_ptr<Store> open_local_store(std::filesystem::path folder);

}  // namespace troupe
