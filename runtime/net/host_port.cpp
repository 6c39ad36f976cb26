#include "runtime/net/host_port.h"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>
#include <regex>

#include "runtime/core/error.h"

namespace troupe {
namespace {

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Addresses look_up(const std::string& host, int family, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &hints, &found) != 0) found = nullptr;
  return {found, freeaddrinfo};
}

std::string text_of(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

HostPort HostPort::parse(const std::string& text, const std::string& origin) {
  if (text.find(':') != text.rfind(':') && is_ip_address(text)) return {text};
  static const std::regex form(
      R"((?:tcp://)?(?:\[([\w:.%]{2,99})\]|([\w.-]{0,255}|\*))(?::(\d{1,5}))?)");
  std::smatch match;
  if (!std::regex_match(text, match, form) ||
      (match[3].matched && std::stoi(match[3]) > UINT16_MAX))
    throw InputError("{} must be written as HOST:PORT or [IPv6]:PORT, not `{}`", origin, text);
  return {match.str(1) + match.str(2),
          static_cast<uint16_t>(match[3].matched ? std::stoi(match[3]) : 0)};
}

std::string HostPort::text() const {
  return !host.contains(':') ? fmt::format("{}:{}", host, port)
                             : fmt::format("[{}]:{}", host, port);
}

bool is_ip_address(const std::string& host) {
  return look_up(host, AF_UNSPEC, AI_NUMERICHOST) != nullptr;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_ip_address(host));
}

std::string own_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::optional<std::string> resolve(const std::string& host) {
  if (is_ip_address(host)) return host;
  for (const int family : {AF_INET, AF_INET6}) {
    if (const Addresses found = look_up(host, family, 0))
      return text_of(found->ai_addr, found->ai_addrlen);
  }
  return {};
}

std::optional<std::string> own_address_toward(const std::string& ip_address) {
  const Addresses peer = look_up(ip_address, AF_UNSPEC, AI_NUMERICHOST);
  const int handle = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (handle < 0) return {};
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const bool has_way =
      connect(handle, peer->ai_addr, peer->ai_addrlen) == 0 && getsockname(handle, own, &size) == 0;
  close(handle);
  return has_way ? std::optional(text_of(own, size)) : std::nullopt;
}

}  // namespace troupe
