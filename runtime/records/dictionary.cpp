#include "runtime/records/dictionary.h"

#include <algorithm>
#include <utility>

#include "runtime/text/cells.h"
#include "runtime/text/line_reader.h"

namespace troupe {

Vocabulary Vocabulary::read(ArrayFolder& folder, const std::string& name) {
  return {folder.read<uint64_t>(name + ".keys"), folder.read<uint64_t>(name + ".text_ends"),
          folder.read_text(name + ".texts")};
}

std::string_view Vocabulary::text(IdIndex id) const {
  if (id >= text_ends_.size()) return {};
  const size_t start = id == 0 ? 0 : text_ends_[id - 1];
  return texts_.substr(start, text_ends_[id] - start);
}

std::string Vocabulary::written(IdIndex id) const {
  return text(id).empty() ? std::to_string(keys_[id]) : std::string(text(id));
}

void Vocabulary::prefetch(std::span<const IdIndex> ids) const {
  for (const IdIndex id : ids) {
    if (const std::string_view own = text(id); !own.empty()) {
      troupe::prefetch(own.data());
    } else {
      troupe::prefetch(&keys_[id]);
    }
  }
}

std::optional<IdIndex> Vocabulary::find(std::string_view id) const {
  const IdIndex found = std::ranges::find(keys_, IdKey::of(id).key) - keys_.begin();
  if (found == size() || written(found) != id) return {};
  return found;
}

void Vocabulary::sort(std::span<IdIndex> ids) const {
  const auto order_of = [&](IdIndex id) { return IdOrder(keys_[id], text(id)); };
  // Each look at an id misses the cache, so most comparisons make do with a digest.
  std::vector<std::pair<IdOrder::Digest, IdIndex>> digests;
  digests.reserve(ids.size());
  for (const IdIndex id : ids) digests.emplace_back(order_of(id).digest(), id);
  std::ranges::sort(digests, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : order_of(a.second) < order_of(b.second);
  });
  std::ranges::transform(digests, ids.begin(), [](const auto& entry) { return entry.second; });
}

void Dictionary::inherit(const Vocabulary& ids) {
  for (IdIndex id = 0; id < ids.size(); ++id) add(ids.written(id));
}

IdIndex Dictionary::find(std::string_view id) const {
  const IdKey key = IdKey::of(id);
  const Entry& entry = entry_for(key.key);
  return entry.count == 0 || entry.check != key.check ? kNoId : entry.count - 1;
}

IdIndex Dictionary::append(Entry& entry, IdKey key, std::string_view id) {
  if (size() == kNoId)
    throw BadContent("a column has more than the limit of {} distinct ids", kNoId);
  keys_.push_back(key.key);
  entry = {key.key, key.check, static_cast<IdIndex>(size())};
  if (key.check != 0) {
    text_ends_.resize(size() - 1, texts_.size());
    text_ends_.push_back(texts_.append(id).size());
  }
  if (3 * size() > 2 * entries_.size()) grow();
  return size() - 1;
}

void Dictionary::grow() {
  const Buffer smaller = std::exchange(memory_, Buffer::allocate(2 * memory_.size()));
  entries_ = memory_.as<Entry>();
  for (const Entry& entry : smaller.as<Entry>()) {
    if (entry.count != 0) entry_for(entry.key) = entry;
  }
}

void Dictionary::refuse_collision(IdIndex other, std::string_view id) const {
  throw BadContent(
      "the ids {} and {} would share a row, as their 64-bit keys are equal; rename one",
      shown(vocabulary().written(other)), shown(id));
}

void Dictionary::write(const ArrayFolder& folder, const std::string& name) const {
  folder.write(name + ".keys", keys_);
  folder.write(name + ".text_ends", text_ends_);
  folder.write_text(name + ".texts", texts_);
}

}  // namespace troupe
