#include "runtime/tables/row_store.h"

#include <algorithm>
#include <cstring>

namespace troupe {
namespace {

/// Snapshots may hold this much, and this share of the store's size, before training waits.
constexpr size_t kPreservedBytes = size_t{32} << 20U;
constexpr size_t kPreservedShare = 64;

struct KeyGradient {
  const float* values;
  uint32_t uses;
};

/// Calls visit(table, its keys, how many keys came before, how many numbers came before).
template <class Visit>
void for_each_table(const std::vector<Table>& tables, const RowKeys& keys, Visit visit) {
  size_t first_key = 0;
  size_t first_number = 0;
  for (size_t table = 0; table < tables.size(); ++table) {
    const size_t count = keys.counts[table];
    visit(table, keys.keys.as<const uint64_t>().subspan(first_key, count), first_key, first_number);
    first_key += count;
    first_number += count * tables[table].width;
  }
}

auto gradients_in(const RowGradient& gradient, size_t first_key, size_t first_number,
                  size_t width) {
  return [values = gradient.values.as<const float>().data() + first_number,
          uses = gradient.uses.as<const uint32_t>().data() + first_key,
          width](size_t i) { return KeyGradient{values + i * width, uses[i]}; };
}

}  // namespace

RowStore::Sets::Sets(const Table& table, const RowRule& rule, uint64_t seed)
    : rows(table.width + state_count(rule, table.width)), sum(table.width), maker(table, seed) {}

RowStore::RowStore(std::vector<Table> tables, const TableSettings& settings, uint64_t seed,
                   size_t budget_bytes)
    : tables_(std::move(tables)), settings_(settings), budget_bytes_(budget_bytes) {
  for (const Table& table : tables_) sets_.emplace_back(table, settings.rule, seed);
}

Buffer RowStore::read(const RowKeys& keys, Reader reader, const Snapshot* snapshot) {
  Buffer values = pool_.take_part(keys.numbers_in(tables_).value() * sizeof(float));
  const bool makes_rows = reader == Reader::training && settings_.min_count == 1;
  for_each_table(tables_, keys, [&](size_t table, auto own_keys, size_t, size_t first_number) {
    const Sets& sets = sets_[table];
    const size_t width = tables_[table].width;
    float* rows = values.as<float>().data() + first_number;
    cpu::run_vectorized(target_, [=, &sets] {
      sets.rows.sweep(own_keys, Record::bytes_with(width), [&](size_t i, Slot slot) {
        const Record* record = slot == kNoSlot ? nullptr : &sets.rows[slot];
        if (snapshot != nullptr) record = snapshot->tables[table].rows.find(own_keys[i]);
        if (record != nullptr) {
          cpu::for_each_of(width, [to = rows + i * width, from = record->numbers()](size_t at) {
            to[at] = from[at];
          });
        } else if (makes_rows) {
          sets.maker.make(own_keys[i], rows + i * width);
        } else {
          std::fill_n(rows + i * width, width, 0.0F);
        }
      });
    });
  });
  return values;
}

bool RowStore::fits(const RowGradient& gradient) const {
  const auto numbers = gradient.keys.numbers_in(tables_);
  return numbers && gradient.values.size() == *numbers * sizeof(float) &&
         gradient.uses.size() == gradient.keys.keys.size() / sizeof(uint64_t) * sizeof(uint32_t);
}

/// The largest set gives way, so that a flood of ids in one table cannot starve the others.
Record& RowStore::make_room(RecordSet& set, uint64_t key) {
  const auto bytes_each = [](const RecordSet& one) {
    return one.record_bytes() + RecordIndex::kMostBytesPerKey;
  };
  while (settings_.evicts && bytes_ > 0 && bytes_ + bytes_each(set) > budget_bytes_) {
    RecordSet* largest = &set;
    for (Sets& sets : sets_) {
      for (RecordSet* other : {&sets.rows, &sets.waiting}) {
        if (other->size() * bytes_each(*other) > largest->size() * bytes_each(*largest))
          largest = other;
      }
    }
    largest->evict();
    bytes_ -= bytes_each(*largest);
  }
  bytes_ += bytes_each(set);
  return set.add(key);
}

/// Null while the id waits for admission.
Record* RowStore::new_row(Sets& sets, uint64_t key, uint32_t uses) {
  if (settings_.min_count > 1) {
    const Slot slot = sets.waiting.find(key);
    Record& waiting = slot == kNoSlot ? make_room(sets.waiting, key) : sets.waiting.change(slot);
    waiting.count(uses);
    if (waiting.uses < settings_.min_count) return nullptr;
    uses = waiting.uses;
  }
  Record& row = make_room(sets.rows, key);
  sets.maker.make(key, row.numbers());
  row.count(uses);
  return &row;
}

template <class Gradients>
void RowStore::update(size_t table, std::span<const uint64_t> keys, Gradients gradient_of,
                      float factor, const Step& step) {
  Sets& sets = sets_[table];
  const size_t width = tables_[table].width;
  const auto update_with = [&](auto rule) {
    rule.prepare(step.rate, step.update, step.samples);
    cpu::run_vectorized(target_, [=, this, &sets] {
      sets.rows.sweep(keys, sets.rows.record_bytes(), [&](size_t i, Slot slot) {
        const KeyGradient gradient = gradient_of(i);
        Record* row =
            slot == kNoSlot ? new_row(sets, keys[i], gradient.uses) : &sets.rows.change(slot);
        if (slot != kNoSlot) row->count(gradient.uses);
        if (row != nullptr)
          rule.apply({gradient.values, factor, row->numbers(), row->numbers() + width, width});
      });
    });
  };
  std::visit(update_with, settings_.rule);
}

void RowStore::apply(const RowGradient& gradient, float factor, const Step& step) {
  for_each_table(tables_, gradient.keys, [&](size_t table, auto keys, size_t key, size_t number) {
    update(table, keys, gradients_in(gradient, key, number, tables_[table].width), factor, step);
  });
}

void RowStore::add_to_sum(const RowGradient& gradient, float factor) {
  for_each_table(tables_, gradient.keys, [&](size_t table, auto keys, size_t key, size_t number) {
    RecordSet& sum = sets_[table].sum;
    const size_t width = tables_[table].width;
    const auto gradient_of = gradients_in(gradient, key, number, width);
    for (size_t i = 0; i < keys.size(); ++i) {
      const Slot slot = sum.find(keys[i]);
      Record& record = slot == kNoSlot ? sum.add(keys[i]) : sum.change(slot);
      const auto [values, uses] = gradient_of(i);
      record.count(uses);
      for (size_t at = 0; at < width; ++at) record.numbers()[at] += values[at] * factor;
    }
  });
}

void RowStore::apply_sum(float factor, const Step& step) {
  for (size_t table = 0; table < tables_.size(); ++table) {
    RecordSet& sum = sets_[table].sum;
    std::vector<uint64_t> keys(sum.size());
    for (Slot slot = 0; slot < keys.size(); ++slot) keys[slot] = sum[slot].key;
    const auto gradient_of = [&sum](size_t i) {
      return KeyGradient{sum[i].numbers(), sum[i].uses};
    };
    update(table, keys, gradient_of, factor, step);
    sum.clear();
  }
}

std::unique_ptr<RowStore::Snapshot> RowStore::snapshot() {
  auto snapshot = std::make_unique<Snapshot>();
  for (Sets& sets : sets_) snapshot->tables.emplace_back(sets.rows, sets.waiting);
  return snapshot;
}

void RowStore::restore(size_t table, RecordKind kind, const Record& record, size_t numbers) {
  RecordSet& set = kind == RecordKind::row ? sets_[table].rows : sets_[table].waiting;
  std::memcpy(&make_room(set, record.key), &record,
              std::min(Record::bytes_with(numbers), set.record_bytes()));
}

std::vector<uint64_t> RowStore::keys(size_t table) const {
  const RecordSet& rows = sets_[table].rows;
  std::vector<uint64_t> keys(rows.size());
  for (Slot slot = 0; slot < keys.size(); ++slot) keys[slot] = rows[slot].key;
  std::ranges::sort(keys);
  return keys;
}

size_t RowStore::row_count() const {
  size_t count = 0;
  for (const Sets& sets : sets_) count += sets.rows.size();
  return count;
}

bool RowStore::is_congested() const {
  size_t preserved = 0;
  for (const Sets& sets : sets_)
    preserved += sets.rows.preserved_bytes() + sets.waiting.preserved_bytes();
  return preserved > kPreservedBytes + bytes_ / kPreservedShare;
}

}  // namespace troupe
