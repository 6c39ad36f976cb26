#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace troupe {

/// All of it comes from one source. Without a secret, requests are not signed.
struct S3Credentials {
  std::string access_key;
  std::string secret;
  std::string token;
  std::optional<std::chrono::system_clock::time_point> expiration;
};

/// Those of the first source that has any, in the order of AWS's own tools: the environment, a web
/// identity, the profile, the container's role and the instance's. They are renewed before they
/// expire. Any thread may call it. Throws StoreUnavailable if a configured source fails.
S3Credentials get_default_credentials();

/// Makes the next call above read its source again.
void reload_default_credentials();

}  // namespace troupe
