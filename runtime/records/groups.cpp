#include "runtime/records/groups.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace troupe {

uint64_t Groups::write(const ArrayFolder& folder, const std::string& name, size_t owners,
                       const std::function<void(const Pair&)>& list) {
  std::vector<uint64_t> ends(owners);
  list([&](IdIndex owner, IdIndex /*member*/) { ++ends[owner]; });
  uint64_t pairs = 0;
  for (uint64_t& end : ends) pairs += std::exchange(end, pairs);
  const Buffer room = folder.writer<IdIndex>(name + ".members").finish_with_room(pairs);
  IdIndex* members = room.as<IdIndex>().data();
  list([&](IdIndex owner, IdIndex member) { members[ends[owner]++] = member; });

  uint64_t start = 0;
  uint64_t kept = 0;
  for (uint64_t& end : ends) {
    std::sort(members + start, members + end);
    const uint64_t distinct = std::unique(members + start, members + end) - (members + start);
    if (kept < start) std::memmove(members + kept, members + start, distinct * sizeof(IdIndex));
    start = std::exchange(end, kept += distinct);
  }
  folder.write(name + ".ends", ends);
  return pairs - kept;
}

void Groups::list(const Pair& pair) const {
  for (IdIndex owner = 0; owner < owners(); ++owner) {
    for (const IdIndex member : of(owner)) pair(owner, member);
  }
}

void Candidates::write(const ArrayFolder& folder, const Vocabulary& ids,
                       std::vector<IdIndex> items) {
  ids.sort(items);
  std::vector<uint32_t> places(ids.size(), kNoId);
  for (uint32_t place = 0; place < items.size(); ++place) places[items[place]] = place;
  folder.write("candidates", items);
  folder.write("candidate_places", places);
}

void Candidates::add_places(std::span<const IdIndex> items, std::vector<uint32_t>& places) const {
  for (const IdIndex item : items) {
    if (places_[item] != kNoId) places.push_back(places_[item]);
  }
  std::ranges::sort(places);
}

}  // namespace troupe
