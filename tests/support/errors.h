#pragma once

#include <gmock/gmock.h>

#include <string>

#include "runtime/core/error.h"

namespace troupe::testing {

/// Matches a callable that throws an InputError whose message holds all of `parts`.
template <class... Parts>
auto Refuses(const Parts&... parts) {
  return ::testing::ThrowsMessage<InputError>(
      ::testing::AllOf(::testing::HasSubstr(std::string(parts))...));
}

}  // namespace troupe::testing
