#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <utility>

namespace troupe {

enum class Role : uint8_t { coordinator, shard, worker };
inline constexpr std::array kRoleNames{"coordinator", "shard", "worker"};

struct NodeName {
  Role role = Role::coordinator;
  int index = 0;

  const char* role_name() const { return kRoleNames.at(std::to_underlying(role)); }
  /// As "shard 2", or "coordinator".
  std::string text() const {
    return role == Role::coordinator ? role_name() : role_name() + (" " + std::to_string(index));
  }

  auto operator<=>(const NodeName&) const = default;
};

}  // namespace troupe
