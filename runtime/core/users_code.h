#pragma once

#include "runtime/core/error.h"

namespace troupe {

/// Calls a user's code. What it throws ends the job, as a RunError that names `who`. An InputError
/// comes from Troupe's own checks of shapes and settings, and stays one.
template <class Call>
decltype(auto) call_user(std::string_view who, const Call& call) {
  try {
    return call();
  } catch (const InputError& error) {
    throw InputError("{}: {}", who, error.what());
  } catch (const std::exception& error) {
    throw RunError("{}: {}", who, error.what());
  } catch (...) {
    throw RunError("{} threw something that is not a std::exception", who);
  }
}

/// For what an actor or an optimizer saves, and for an actor's messages.
inline std::string require_modest(std::string bytes, std::string_view what) {
  constexpr size_t kMostBytes = size_t{1} << 20U;
  if (bytes.size() > kMostBytes) throw RunError("{} is past the limit of 1 MiB", what);
  return bytes;
}

}  // namespace troupe
