#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace troupe {

/// The environment variable, unless it is unset or empty.
inline std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace troupe
