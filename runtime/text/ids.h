#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace troupe {

/// What stands for an id in an embedding table. Checkpoints hold keys, so these must never change.
struct IdKey {
  uint64_t key = 0;
  /// 0 if the key is the id itself. Else more bits of the hash, which tell colliding ids apart.
  uint32_t check = 0;

  /// A whole number below 2^64, without a sign or leading zeros, is its own key. Any other text
  /// is hashed.
  static IdKey of(std::string_view id);
};

/// Whole numbers come first, by value, negative ones too; then other ids, by their bytes. An id is
/// its key if its text is empty.
struct IdOrder {
  IdOrder(uint64_t key, std::string_view id_text);

  /// Ids whose digests differ are in the order of those.
  using Digest = std::pair<uint64_t, uint64_t>;
  Digest digest() const;

  bool is_text = false;
  __int128 number = 0;
  std::string_view text;

  auto operator<=>(const IdOrder&) const = default;
};

}  // namespace troupe
