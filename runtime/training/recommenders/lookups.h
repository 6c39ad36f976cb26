#pragma once

#include "runtime/core/buffer_pool.h"
#include "runtime/cpu/target.h"
#include "runtime/models/features.h"
#include "runtime/models/step_buffers.h"
#include "runtime/roles/device.h"

namespace troupe {

/// A job's tables, as a worker sees them.
struct TableViews {
  const std::vector<Table>& tables;
  const std::vector<Vocabulary>& vocabularies;  ///< By table.
  uint32_t shards = 1;

  /// For ids that are their own keys.
  static TableViews by_key(const std::vector<Table>& tables, uint32_t shards) {
    static const std::vector<Vocabulary> none;
    return {tables, none, shards};
  }
};

/// The inputs of some steps, as sums of embedding rows that are yet to be fetched. Each row travels
/// once, however often it is used. A place counts floats from the start of a step's first input.
class Lookups {
 public:
  explicit Lookups(const TableViews& views) : views_(views), uses_(views.tables.size()) {}

  /// What is added from now on belongs to a further step.
  void begin_step() { steps_.emplace_back(); }
  void add(uint32_t table, std::span<const IdIndex> ids, size_t place, float weight) {
    add_bag(table, ids, place, weight);
  }
  /// For views without vocabularies.
  void add(uint32_t table, std::span<const uint64_t> keys, size_t place, float weight) {
    add_bag(table, keys, place, weight);
  }
  void set(size_t place, float number) {
    steps_.back().numbers.push_back({static_cast<uint32_t>(place), number});
  }

  /// The keys for each shard. Nothing can be added afterward.
  std::vector<RowKeys> finish();
  /// Throws RunError unless these are the shards' answers.
  void receive(const Shares& rows);
  size_t step_count() const { return steps_.size(); }
  void write(size_t step, std::span<float> inputs) const;

  void clear_gradient(BufferPool& pool);
  /// Passes the gradients of a step's inputs on to their rows.
  void add_gradient(size_t step, std::span<const float> input_gradients, float weight);
  /// By shard.
  std::vector<RowGradient> gradients() const;

 private:
  /// A weighted sum of the next `count` of a step's rows.
  struct Bag {
    uint32_t place;
    uint32_t table;
    uint32_t count;
    float weight;
  };
  struct Number {
    uint32_t place;
    float value;
  };
  struct StepInputs {
    std::vector<Bag> bags;
    std::vector<uint32_t> offsets;  ///< Of its rows, into `values_`. `finish` makes them.
    std::vector<Number> numbers;
  };
  using Uses = std::vector<uint64_t>;

  template <class Id>
  void add_bag(uint32_t table, std::span<const Id> ids, size_t place, float weight) {
    if (ids.empty()) return;
    Uses& uses = uses_[table];
    // Field by field: copying a bag that was just put together would stall.
    Bag& bag = steps_.back().bags.emplace_back();
    bag.place = place;
    bag.table = table;
    bag.count = ids.size();
    bag.weight = weight;
    if (ids.size() == 1) return uses.push_back(ids[0]);
    uses.append_range(ids);
  }
  void hand_out_offsets();
  /// Calls visit(bag, its rows' offsets, first, length) for each block of each bag's width, once
  /// those rows of `numbers` are on their way to the cache.
  template <class Visit>
  void for_each_block(size_t step, const float* numbers, Visit visit) const;

  TableViews views_;
  cpu::Target target_ = cpu::best_target();
  std::vector<Uses> uses_;  ///< The ids of all bags, by table.
  std::vector<StepInputs> steps_;
  std::vector<RowGradient> by_shard_;
  std::vector<size_t> shard_starts_;  ///< In floats, with the end last.
  Buffer values_;                     ///< All shards' rows, one shard after another.
  Buffer gradient_;
};

/// Adds the features of samples with a given schema to lookups, where a model's input wants them.
class FeatureReader {
 public:
  FeatureReader(const InputPlan& plan, const Samples& samples);

  /// For a sample that is soon to be added. Its bags lie apart from its record.
  void prefetch_bags(size_t sample) const;
  void add(size_t sample, size_t row_place, Lookups& lookups) const;

 private:
  const InputPlan& plan_;
  const Samples& samples_;
  std::vector<size_t> columns_;  ///< For each place of the plan.
  std::vector<size_t> bag_columns_;
};

}  // namespace troupe
