#pragma once

#include <string>
#include <vector>

namespace troupe {

bool may_hold_secret(const std::string& text);

/// The text, without each URL's user, password and query, and without what follows `token=` and the
/// like.
std::string without_secrets(const std::string& text);

/// A command line, with each value hidden that may be a password or a token.
std::vector<std::string> without_secrets(std::vector<std::string> arguments);

}  // namespace troupe
