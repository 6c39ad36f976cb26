#pragma once

#include <bit>

#include "runtime/core/range.h"
#include "runtime/records/dictionary.h"

namespace troupe {

/// A column of a data file that a job reads.
struct Column {
  enum class Kind : uint8_t {
    key,  ///< An id that no row may lack.
    id,
    bag,  ///< Any number of ids.
    number,
    label,
    time,
  };

  std::string name;
  Kind kind = Kind::id;
  uint32_t vocabulary = 0;
  std::string split;  ///< What stands between a bag's ids.

  /// A bag keeps its place in a common pool in two words, and its size in a third. A time is a
  /// double, and its rounding error as a float.
  size_t words() const { return kind == Kind::bag || kind == Kind::time ? 3 : 1; }
  bool operator==(const Column&) const = default;
};

using Schema = std::vector<Column>;

/// Rows of data, parsed into records of equal size so that any can be read at once. It is a view.
class Samples {
 public:
  /// This many bytes of samples are shuffled together, and are in memory at once.
  static constexpr size_t kWindowBytes = size_t{32} << 20U;

  Samples() = default;
  Samples(Schema schema, std::span<const uint32_t> words, std::span<const IdIndex> bags);

  const Schema& schema() const { return schema_; }
  size_t size() const { return size_; }
  size_t record_bytes() const { return stride_ * sizeof(uint32_t); }
  std::span<const uint32_t> record(size_t sample) const {
    return words_.subspan(sample * stride_, stride_);
  }

  /// Of a key, id or bag. An empty cell has none.
  std::span<const IdIndex> ids(size_t sample, size_t column) const {
    const uint32_t* cell = cell_of(sample, column);
    if (schema_[column].kind == Column::Kind::bag)
      return bags_.subspan(wide<uint64_t>(cell), cell[2]);
    return {cell, *cell == kNoId ? 0U : 1U};
  }
  IdIndex key(size_t sample, size_t column) const { return *cell_of(sample, column); }
  /// Of a number or label. An empty cell is 0.
  float number(size_t sample, size_t column) const {
    return std::bit_cast<float>(*cell_of(sample, column));
  }
  long double time(size_t sample, size_t column) const {
    const uint32_t* cell = cell_of(sample, column);
    return static_cast<long double>(wide<double>(cell)) + std::bit_cast<float>(cell[2]);
  }
  /// If there is one, it is the last column.
  bool has_time() const { return schema_.back().kind == Column::Kind::time; }

  /// Calls visit(sample) for each, with only a window of them in memory.
  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t sample = 0; sample < size_;) {
      for (const size_t end = std::min(sample + kWindowBytes / record_bytes(), size_); sample < end;
           ++sample)
        visit(sample);
      forget();
    }
  }
  /// Takes the samples out of this process's memory, if they are more than a window.
  void forget() const;

 private:
  const uint32_t* cell_of(size_t sample, size_t column) const {
    return words_.data() + sample * stride_ + offsets_[column];
  }
  template <class T>
  static T wide(const uint32_t* cell) {
    return std::bit_cast<T>(std::array{cell[0], cell[1]});
  }

  Schema schema_;
  std::vector<size_t> offsets_;
  size_t stride_ = 0;
  size_t size_ = 0;
  std::span<const uint32_t> words_;
  std::span<const IdIndex> bags_;
};

}  // namespace troupe
