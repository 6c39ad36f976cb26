#pragma once

#include <exception>
#include <new>
#include <string>

#include "runtime/core/error.h"

namespace troupe {

/// An error as a value, to pass between actors and processes.
struct Failure {
  static constexpr int kBadInputStatus = 2;

  std::string message;
  bool is_bad_input = false;

  static Failure from(const std::exception& error) {
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {"out of memory"};
    return {error.what(), dynamic_cast<const InputError*>(&error) != nullptr};
  }

  int exit_status() const { return is_bad_input ? kBadInputStatus : 3; }
};

}  // namespace troupe
