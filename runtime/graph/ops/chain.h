#pragma once

#include <memory>

#include "runtime/graph/value.h"

namespace troupe {

/// (what its links read from outside) -> those of their results that are read outside. The links
/// work element by element, and their results have one size. Made only by fusion.
struct Chain {
  static constexpr size_t kMostLinks = 24;

  std::shared_ptr<const std::vector<Node>> links;
};

}  // namespace troupe
