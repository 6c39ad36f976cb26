#pragma once

#include "runtime/records/samples.h"
#include "runtime/text/cells.h"
#include "runtime/text/table_reader.h"

namespace troupe {

/// Writes the array that Samples reads. Several may share one pool of bags.
class SampleWriter {
 public:
  SampleWriter(const ArrayFolder& folder, const std::string& name, Schema schema, NpyWriter& bags);

  /// Its cells are those of the schema's columns. Throws BadContent, naming the column.
  void parse(const TableRow& row, std::span<Dictionary> dictionaries);
  /// The first word of the last sample: its key, if the schema starts with one.
  IdIndex last_key() const { return record_[0]; }

  /// Whether a label so far was -1, and whether one was 0.
  std::array<bool, 2> get_negative_labels() const { return negative_labels_; }

  /// Writes `key` and the cells of `from`'s `sample`. Columns that `from` lacks, or all without
  /// `from`, are empty.
  void copy(IdIndex key, const Samples* from, size_t sample);
  /// Writes an interaction, with the features of its user's and its item's `profiles`.
  void add_interaction(std::array<IdIndex, 2> keys, const std::array<Samples, 2>& profiles);
  /// Writes a record of the same schema, whose bags are in the same pool.
  void add_record(std::span<const uint32_t> record) { out_.add(record); }
  void finish() { out_.finish(); }

 private:
  void parse_cell(size_t column, std::string_view cell, const TableRow& row,
                  std::span<Dictionary> dictionaries);
  void add_bag(std::span<const IdIndex> ids);
  std::optional<size_t> find_source_column(const Column& column, const Samples& from) const;
  void copy_cell(const Column& column, const Samples* from, size_t sample);

  Schema schema_;
  NpyWriter out_;
  NpyWriter& bags_;
  std::vector<Cells> splitters_;  ///< These two are by column.
  std::vector<IdKey> keys_;
  std::vector<uint32_t> record_;
  std::vector<IdIndex> bag_;
  std::array<bool, 2> negative_labels_{};
};

}  // namespace troupe
