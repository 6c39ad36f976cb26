#pragma once

#include "runtime/graph/backend.h"

namespace troupe {

/// Plain loops in double precision: slow, allocating, and the oracle for the other back ends.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace troupe
