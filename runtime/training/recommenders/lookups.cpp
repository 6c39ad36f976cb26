#include "runtime/training/recommenders/lookups.h"

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/prefetch.h"
#include "runtime/cpu/short_loops.h"

namespace troupe {
namespace {

/// The distinct ids of a table, in the order of their first use.
struct Rows {
  std::vector<uint64_t> ids;
  std::vector<uint32_t> uses;
};

/// Replaces each id by the number of its row. Whether an id is new cannot be predicted, so only
/// collisions branch, and sparse cells make those rare.
Rows number_rows(std::span<uint64_t> ids, size_t most_rows, std::vector<uint32_t>& room) {
  const size_t size = std::min(ids.size(), most_rows) + 1;
  const size_t mask = std::bit_ceil(4 * (size - 1) + 2) - 1;
  room.assign(mask + 1, kNoId);
  Rows rows{std::vector<uint64_t>(size), std::vector<uint32_t>(size)};
  uint32_t count = 0;
  for (uint64_t& use : ids) {
    const uint64_t id = use;
    // An empty cell leads to this next row, and so matches.
    rows.ids[count] = id;
    size_t at = id * 0x9e3779b97f4a7c15U >> std::countl_zero(mask);
    while (rows.ids[std::min(room[at], count)] != id) at = (at + 1) & mask;
    const uint32_t row = room[at] = std::min(room[at], count);
    count += row == count ? 1 : 0;
    ++rows.uses[row];
    use = row;
  }
  rows.ids.resize(count);
  return rows;
}

/// The rows of one table on one shard.
struct Run {
  uint32_t count = 0;
  size_t next_key = 0;
  size_t next_number = 0;
};

}  // namespace

std::vector<RowKeys> Lookups::finish() {
  const size_t tables = views_.tables.size();
  std::vector<Run> runs(views_.shards * tables);
  const auto run_of = [&](size_t table, uint64_t key) -> Run& {
    return runs[(views_.shards > 1 ? shard_of(key, views_.shards) : 0) * tables + table];
  };
  std::vector<Rows> rows(tables);
  std::vector<uint32_t> room;
  size_t row_count = 0;
  for (size_t table = 0; table < tables; ++table) {
    const bool has_vocabulary = !views_.vocabularies.empty();
    rows[table] = number_rows(uses_[table],
                              has_vocabulary ? views_.vocabularies[table].size() : SIZE_MAX, room);
    std::vector<uint64_t>& keys = rows[table].ids;
    if (has_vocabulary) {
      const std::span key_of = views_.vocabularies[table].keys();
      for (uint64_t& id : keys) id = key_of[id];
    }
    for (const uint64_t key : keys) ++run_of(table, key).count;
    row_count += keys.size();
  }

  const Buffer keys = Buffer::allocate(row_count * sizeof(uint64_t));
  const Buffer uses = Buffer::allocate(row_count * sizeof(uint32_t));
  std::vector<RowKeys> requests(views_.shards);
  Run total;
  for (uint32_t shard = 0; shard < views_.shards; ++shard) {
    const size_t first = total.next_key;
    shard_starts_.push_back(total.next_number);
    for (size_t table = 0; table < tables; ++table) {
      Run& run = runs[shard * tables + table];
      requests[shard].counts.push_back(run.count);
      run.next_key = std::exchange(total.next_key, total.next_key + run.count);
      run.next_number = std::exchange(
          total.next_number, total.next_number + size_t{run.count} * views_.tables[table].width);
    }
    const size_t count = total.next_key - first;
    requests[shard].keys = keys.slice(first * sizeof(uint64_t), count * sizeof(uint64_t));
    by_shard_.push_back(
        {requests[shard], uses.slice(first * sizeof(uint32_t), count * sizeof(uint32_t))});
  }
  shard_starts_.push_back(total.next_number);
  if (total.next_number > std::numeric_limits<uint32_t>::max())
    throw InputError("a lease uses more than the limit of 16 GiB of rows; lower train.batch_size");

  for (size_t table = 0; table < tables; ++table) {
    // Each row's key gives way to its offset.
    auto& [places, row_uses] = rows[table];
    for (size_t row = 0; row < places.size(); ++row) {
      Run& run = run_of(table, places[row]);
      keys.as<uint64_t>()[run.next_key] = std::exchange(places[row], run.next_number);
      uses.as<uint32_t>()[run.next_key++] = row_uses[row];
      run.next_number += views_.tables[table].width;
    }
    for (uint64_t& use : uses_[table]) use = places[use];
  }
  hand_out_offsets();
  return requests;
}

/// Each use holds its row's offset by now.
void Lookups::hand_out_offsets() {
  std::vector<const uint64_t*> next;
  next.reserve(uses_.size());
  for (const Uses& uses : uses_) next.push_back(uses.data());
  for (StepInputs& step : steps_) {
    size_t count = 0;
    for (const Bag& bag : step.bags) count += bag.count;
    step.offsets.resize(count);
    uint32_t* offset = step.offsets.data();
    for (const Bag& bag : step.bags) {
      const uint64_t* uses = std::exchange(next[bag.table], next[bag.table] + bag.count);
      cpu::for_each_of(bag.count, [=](size_t i) { offset[i] = uses[i]; });
      offset += bag.count;
    }
  }
  uses_.clear();
}

void Lookups::receive(const Shares& rows) {
  const bool is_whole = rows->size() == 1;
  values_ = is_whole ? rows->front().rows : Buffer::allocate(shard_starts_.back() * sizeof(float));
  for (size_t shard = 0; shard < rows->size(); ++shard) {
    const Buffer& part = (*rows)[shard].rows;
    if (part.size() != (shard_starts_[shard + 1] - shard_starts_[shard]) * sizeof(float))
      throw RunError("shard {} sent {} bytes of rows, which is not what was asked for", shard,
                     part.size());
    if (!is_whole)
      std::ranges::copy(part.as<float>(), values_.as<float>().begin() + shard_starts_[shard]);
  }
}

template <class Visit>
void Lookups::for_each_block(size_t step, const float* numbers, Visit visit) const {
  constexpr size_t kLead = 48;
  // The hardware follows a longer row by itself.
  constexpr size_t kMostFetchedNumbers = 64;
  cpu::run_vectorized(
      target_, [=, bags = std::span(steps_[step].bags), all = std::span(steps_[step].offsets),
                tables = views_.tables.data()] {
        size_t next = 0;
        for (const Bag bag : bags) {
          const size_t width = tables[bag.table].width;
          for (size_t i = next + kLead; i < std::min(next + kLead + bag.count, all.size()); ++i)
            prefetch(numbers + all[i], std::min(width, kMostFetchedNumbers) * sizeof(float));
          const std::span offsets = all.subspan(std::exchange(next, next + bag.count), bag.count);
          cpu::for_each_block(
              width, [&](size_t first, auto length) { visit(bag, offsets, first, length); });
        }
      });
}

void Lookups::write(size_t step, std::span<float> inputs) const {
  std::ranges::fill(inputs, 0.0F);
  for (const Number number : steps_[step].numbers) inputs[number.place] = number.value;
  const float* values = values_.as<const float>().data();
  for_each_block(
      step, values, [=]<class Length>(Bag bag, auto offsets, size_t first, Length length) {
        std::array<float, Length::value> sums{};
        for (const size_t offset : offsets)
          cpu::for_each_of(length, [&](size_t i) { sums[i] += values[offset + first + i]; });
        float* to = &inputs[bag.place + first];
        cpu::for_each_of(length, [&](size_t i) { to[i] += bag.weight * sums[i]; });
      });
}

void Lookups::clear_gradient(BufferPool& pool) {
  gradient_ = pool.take_part(shard_starts_.back() * sizeof(float));
  std::ranges::fill(gradient_.as<float>(), 0.0F);
}

void Lookups::add_gradient(size_t step, std::span<const float> input_gradients, float weight) {
  float* sums = gradient_.as<float>().data();
  for_each_block(step, sums, [=]<class Length>(Bag bag, auto offsets, size_t first, Length length) {
    std::array<float, Length::value> slopes;
    const float* from = &input_gradients[bag.place + first];
    cpu::for_each_of(length, [&](size_t i) { slopes[i] = weight * bag.weight * from[i]; });
    for (const size_t offset : offsets)
      cpu::for_each_of(length, [&](size_t i) { sums[offset + first + i] += slopes[i]; });
  });
}

std::vector<RowGradient> Lookups::gradients() const {
  std::vector<RowGradient> gradients = by_shard_;
  for (size_t shard = 0; shard < gradients.size(); ++shard) {
    gradients[shard].values =
        Array{DType::f32, gradient_}
            .slice(shard_starts_[shard], shard_starts_[shard + 1] - shard_starts_[shard])
            .buffer;
  }
  return gradients;
}

FeatureReader::FeatureReader(const InputPlan& plan, const Samples& samples)
    : plan_(plan), samples_(samples) {
  for (const InputPlan::Place& place : plan.places) {
    columns_.push_back(std::ranges::find(samples.schema(), place.column) -
                       samples.schema().begin());
    if (place.column.kind == Column::Kind::bag) bag_columns_.push_back(columns_.back());
  }
}

void FeatureReader::prefetch_bags(size_t sample) const {
  constexpr size_t kMostFetchedBytes = 512;
  for (const size_t column : bag_columns_) {
    const std::span ids = samples_.ids(sample, column);
    if (!ids.empty()) prefetch(ids.data(), std::min(ids.size_bytes(), kMostFetchedBytes));
  }
}

void FeatureReader::add(size_t sample, size_t row_place, Lookups& lookups) const {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto& [column, offset, is_mean] = plan_.places[i];
    if (column.kind == Column::Kind::number) {
      // Counts and prices span many orders of magnitude.
      const float number = samples_.number(sample, columns_[i]);
      lookups.set(row_place + offset, std::copysign(std::log(1 + std::fabs(number)), number));
    } else {
      const std::span ids = samples_.ids(sample, columns_[i]);
      lookups.add(column.vocabulary, ids, row_place + offset, is_mean ? 1.0F / ids.size() : 1);
    }
  }
}

}  // namespace troupe
