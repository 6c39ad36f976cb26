#include "runtime/text/ids.h"

#include <charconv>
#include <cstring>

#include "runtime/core/checksum.h"

namespace troupe {
namespace {

std::optional<uint64_t> as_plain_number(std::string_view text) {
  // Where a hexadecimal id has its first letter cannot be foreseen, so eight bytes are tested at
  // once.
  if (uint64_t start = 0; text.size() >= sizeof start) {
    std::memcpy(&start, text.data(), sizeof start);
    if ((start & 0x4040404040404040U) != 0) return {};
  }
  if (text.size() > 1 && text[0] == '0') return {};
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

}  // namespace

IdKey IdKey::of(std::string_view id) {
  if (const auto number = as_plain_number(id)) return {*number};
  const auto [low, high] = wide_checksum(std::as_bytes(std::span(id)));
  return {low, static_cast<uint32_t>(high) | 1U};
}

IdOrder::IdOrder(uint64_t key, std::string_view id_text) : number(key), text(id_text) {
  if (text.empty()) return;
  const auto magnitude = text[0] == '-' ? as_plain_number(text.substr(1)) : std::nullopt;
  is_text = !magnitude;
  number = -static_cast<__int128>(magnitude.value_or(0));
}

/// Its first byte tells negative numbers, others and texts apart.
IdOrder::Digest IdOrder::digest() const {
  constexpr size_t kTextBytes = sizeof(Digest) - 1;
  unsigned __int128 bits = is_text ? 2 : number + (__int128{1} << (8 * kTextBytes));
  for (size_t i = 0; is_text && i < kTextBytes; ++i)
    bits = bits << 8U | (i < text.size() ? static_cast<uint8_t>(text[i]) : 0U);
  return {static_cast<uint64_t>(bits >> 64U), static_cast<uint64_t>(bits)};
}

}  // namespace troupe
