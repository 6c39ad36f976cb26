#pragma once

#include <memory>

#include "runtime/store/store.h"

namespace troupe {

/// For runs that leave nothing behind.
std::shared_ptr<Store> make_memory_store();

}  // namespace troupe
