#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace troupe {

struct HostPort {
  std::string host;   ///< A name or an IP address; "*" for every interface.
  uint16_t port = 0;  ///< 0 for any that is free.

  /// Reads "host", "host:port", "[::1]:port" or ":port". Throws InputError, naming `origin`.
  static HostPort parse(const std::string& text, const std::string& origin);
  std::string text() const;
};

bool is_ip_address(const std::string& host);
bool is_loopback(const std::string& host);
std::string own_host_name();

/// The host's IP address, of version 4 if it has one. Nothing if its name is not known.
std::optional<std::string> resolve(const std::string& host);
/// This machine's IP address on the way to `ip_address`, if there is a way. Nothing is sent.
std::optional<std::string> own_address_toward(const std::string& ip_address);

}  // namespace troupe
