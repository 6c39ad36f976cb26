#pragma once

#include "runtime/checkpoint/manifest.h"
#include "schema/checkpoint.capnp.h"

// Cap'n Proto conversions that manifests and messages share.
namespace troupe {

inline std::string to_string(capnp::Text::Reader text) { return {text.cStr(), text.size()}; }

inline std::string to_string(capnp::Data::Reader data) {
  return {data.asChars().begin(), data.size()};
}
inline capnp::Data::Reader to_data(const std::string& bytes) {
  return kj::arrayPtr(bytes.data(), bytes.size()).asBytes();
}

template <class Enum, class Wire>
Enum checked_enum(Wire value, Enum last) {
  if (static_cast<int>(value) > static_cast<int>(last)) throw std::out_of_range("enum");
  return static_cast<Enum>(value);
}

/// Calls write(item, builder) for each item and the element of `list` with its index.
template <class Items, class ListBuilder, class Write>
void write_list(const Items& items, ListBuilder list, Write write) {
  unsigned index = 0;
  for (const auto& item : items) write(item, list[index++]);
}

template <class ListReader, class Read>
auto read_list(ListReader list, Read read) {
  std::vector<std::remove_cvref_t<decltype(read(list[0]))>> items;
  items.reserve(list.size());
  for (const auto element : list) items.push_back(read(element));
  return items;
}

void write_point(const MetricPoint& point, schema::MetricPoint::Builder out);
MetricPoint read_point(schema::MetricPoint::Reader in);
void write_cue(const Cue& cue, schema::Cue::Builder out);
Cue read_cue(schema::Cue::Reader in);
void write_steering(const Steering& steering, schema::Steering::Builder out);
Steering read_steering(schema::Steering::Reader in);
void write_shard_file(const ShardFile& file, schema::ShardFile::Builder out);
ShardFile read_shard_file(schema::ShardFile::Reader in);

}  // namespace troupe
