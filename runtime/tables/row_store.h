#pragma once

#include <deque>

#include "runtime/core/buffer_pool.h"
#include "runtime/cpu/target.h"
#include "runtime/tables/record_set.h"
#include "runtime/tables/table.h"

namespace troupe {

/// Each table keeps two sets of records.
enum class RecordKind : uint8_t {
  row,
  waiting,  ///< Only the uses of an id, on its way to `min_count`.
};

/// One shard's rows of all tables, with their optimizer states.
class RowStore {
 public:
  /// The store as it was when this was made, whatever happens to it afterward.
  struct Snapshot {
    struct Part {
      Part(RecordSet& row_set, RecordSet& waiting_set) : rows(row_set), waiting(waiting_set) {}
      RecordSet::Snapshot rows;
      RecordSet::Snapshot waiting;
    };
    std::deque<Part> tables;
  };

  /// `budget_bytes` is this shard's part of the job's.
  RowStore(std::vector<Table> tables, const TableSettings& settings, uint64_t seed,
           size_t budget_bytes);

  const std::vector<Table>& tables() const { return tables_; }
  const TableSettings& settings() const { return settings_; }

  enum class Reader : uint8_t {
    training,  ///< Sees the row that its push would create.
    scoring,   ///< Sees zeros for an id that has no row.
  };
  /// The values of the keys' rows, now or in `snapshot`. It changes nothing.
  Buffer read(const RowKeys& keys, Reader reader, const Snapshot* snapshot = nullptr);

  bool fits(const RowGradient& gradient) const;
  struct Step {
    uint64_t update = 0;  ///< How many came before.
    double rate = 0;
    uint64_t samples = 0;
  };
  /// Counts the uses, creates the rows that this admits, and updates with the gradient * `factor`.
  void apply(const RowGradient& gradient, float factor, const Step& step);
  /// Adds to a sum, for `apply_sum` to apply as one update.
  void add_to_sum(const RowGradient& gradient, float factor);
  void apply_sum(float factor, const Step& step);

  /// It must not outlive the store.
  std::unique_ptr<Snapshot> snapshot();
  /// Adds a record of a checkpoint, whose key is new. Those of its numbers that are not among the
  /// first `numbers` become zeros.
  void restore(size_t table, RecordKind kind, const Record& record, size_t numbers);

  /// Of a table's rows, ascending.
  std::vector<uint64_t> keys(size_t table) const;
  size_t row_count() const;
  size_t bytes() const { return bytes_; }
  /// Without eviction the store grows past its budget, and the job must stop.
  bool is_over_budget() const { return !settings_.evicts && bytes() > budget_bytes_; }
  /// Whether snapshots hold so many copies that training should wait for their readers.
  bool is_congested() const;

 private:
  struct Sets {
    Sets(const Table& table, const RowRule& rule, uint64_t seed);

    RecordSet rows;
    RecordSet waiting{0};
    RecordSet sum;
    RowMaker maker;
  };

  Record& make_room(RecordSet& set, uint64_t key);
  Record* new_row(Sets& sets, uint64_t key, uint32_t uses);
  template <class Gradients>
  void update(size_t table, std::span<const uint64_t> keys, Gradients gradient_of, float factor,
              const Step& step);

  std::vector<Table> tables_;
  TableSettings settings_;
  size_t budget_bytes_;
  size_t bytes_ = 0;
  cpu::Target target_ = cpu::best_target();
  std::deque<Sets> sets_;
  BufferPool pool_;
};

}  // namespace troupe
