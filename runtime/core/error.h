#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace troupe {

/// Bad input or set-up: trying again would fail the same way. Exit status 2.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The run failed after a sound start. Exit status 3, as for any other exception.
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace troupe
