#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/buffer.h"
#include "runtime/core/random.h"
#include "runtime/tables/row_rules.h"

namespace troupe {

/// An embedding table: a row of `width` numbers for any 64-bit key.
struct Table {
  static constexpr int kMaxWidth = 65'536;

  std::string name;
  uint32_t width = 0;
  float spread = 0;  ///< A new row's numbers are uniform within this of zero.
};

/// The table's place in the list. Throws InputError if one of its name has another width.
uint32_t find_or_add(std::vector<Table>& tables, const Table& table);

struct TableSettings {
  std::string optimizer = "adagrad";
  RowRule rule;
  double rate = 0.1;
  uint32_t min_count = 1;              ///< An id gets a row once training has used it this often.
  std::optional<size_t> memory_bytes;  ///< Of all shards together.
  bool evicts = false;
  std::function<std::unique_ptr<Optimizer>()> make_users;  ///< For a UsersRule.
};

/// Some keys of each table, one table after another.
struct RowKeys {
  std::vector<uint32_t> counts;  ///< By table.
  Buffer keys;                   ///< uint64_t

  /// How many numbers their rows hold. Nothing if the keys do not fit the tables.
  std::optional<size_t> numbers_in(const std::vector<Table>& tables) const;
};

/// What a lease adds to the rows of one shard. Each key appears once.
struct RowGradient {
  RowKeys keys;
  Buffer uses;    ///< uint32_t: how often the lease used each key.
  Buffer values;  ///< f32: each key's gradient, a mean over the lease's samples.
};

inline uint32_t shard_of(uint64_t key, uint32_t shards) {
  return to_below(static_cast<uint32_t>(mix(key) >> 32U), shards);
}

/// Whether any key is on both of these shards, of clusters that may differ in size.
inline bool share_keys(uint64_t shard, uint64_t shards, uint64_t other, uint64_t others) {
  return shard * others < (other + 1) * shards && other * shards < (shard + 1) * others;
}

/// Makes new rows, which depend on nothing but the seed, the table's name and the key.
class RowMaker {
 public:
  RowMaker(const Table& table, uint64_t seed);

  void make(uint64_t key, float* row) const {
    const uint64_t bits = mix(key ^ salt_);
    const auto start = static_cast<uint32_t>(bits);
    const auto twist = static_cast<uint32_t>(bits >> 32U);
    const float spread = spread_;
    // A hash of 32 bits, unlike Philox, vectorises. New rows are most of the work on sparse data.
    cpu::for_each_of(width_, [=](size_t i) {
      uint32_t word = start + static_cast<uint32_t>(i) * 0x9e3779b9U;
      word = ((word ^ (word >> 16U)) * 0x7feb352dU) ^ twist;
      word = (word ^ (word >> 15U)) * 0x846ca68bU;
      row[i] = spread * (2 * to_unit(word ^ (word >> 16U)) - 1);
    });
  }

 private:
  uint64_t salt_;
  uint32_t width_;
  float spread_;
};

}  // namespace troupe
