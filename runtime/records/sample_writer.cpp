#include "runtime/records/sample_writer.h"

#include <algorithm>

#include "runtime/text/numbers.h"

namespace troupe {
namespace {

using Kind = Column::Kind;

void add_wide(std::vector<uint32_t>& record, auto number) {
  for (const uint32_t word : std::bit_cast<std::array<uint32_t, 2>>(number)) record.push_back(word);
}

}  // namespace

SampleWriter::SampleWriter(const ArrayFolder& folder, const std::string& name, Schema schema,
                           NpyWriter& bags)
    : schema_(std::move(schema)),
      out_(folder.writer<uint32_t>(name)),
      bags_(bags),
      keys_(schema_.size()) {
  for (const Column& column : schema_) splitters_.emplace_back(column.split);
}

void SampleWriter::parse(const TableRow& row, std::span<Dictionary> dictionaries) {
  // Large dictionaries miss the cache, so all of a row's look-ups are started at once.
  for (size_t column = 0; column < schema_.size(); ++column) {
    if (schema_[column].kind > Kind::id || row.cells[column].empty()) continue;
    keys_[column] = IdKey::of(row.cells[column]);
    dictionaries[schema_[column].vocabulary].prefetch(keys_[column]);
  }
  record_.clear();
  size_t column = 0;
  try {
    for (; column < schema_.size(); ++column)
      parse_cell(column, row.cells[column], row, dictionaries);
  } catch (const BadContent& error) {
    throw BadContent("in column `{}`, {}", schema_[column].name, error.what());
  }
  out_.add<uint32_t>(record_);
}

void SampleWriter::parse_cell(size_t column, std::string_view cell, const TableRow& row,
                              std::span<Dictionary> dictionaries) {
  const auto add_number = [&](float number) { record_.push_back(std::bit_cast<uint32_t>(number)); };
  const size_t vocabulary = schema_[column].vocabulary;
  switch (schema_[column].kind) {
    case Kind::key:
      if (cell.empty()) throw BadContent("the id is missing");
      [[fallthrough]];
    case Kind::id:
      return record_.push_back(cell.empty() ? kNoId
                                            : dictionaries[vocabulary].add(keys_[column], cell));
    case Kind::bag:
      bag_.clear();
      for (const std::string_view id : splitters_[column].of(without_brackets(cell))) {
        if (!id.empty()) bag_.push_back(dictionaries[vocabulary].add(id));
      }
      return add_bag(bag_);
    case Kind::number:
      return add_number(is_missing_number(cell) ? 0 : parse_number(cell, row.has_decimal_comma));
    case Kind::label: {
      const int label = parse_label(cell, row.has_decimal_comma);
      if (label < 1) negative_labels_[label + 1] = true;
      return add_number(label == 1 ? 1 : 0);
    }
    case Kind::time:
      if (const auto time = parse_time(cell)) {
        const auto rounded = static_cast<double>(*time);
        add_wide(record_, rounded);
        return add_number(static_cast<float>(*time - rounded));
      }
      throw BadContent("{} is neither a number nor a time such as 2024-01-31 18:30:00",
                       shown(cell));
  }
}

void SampleWriter::add_bag(std::span<const IdIndex> ids) {
  add_wide(record_, uint64_t{bags_.elements()});
  record_.push_back(ids.size());
  bags_.add(ids);
}

std::optional<size_t> SampleWriter::find_source_column(const Column& column,
                                                       const Samples& from) const {
  const Schema& columns = from.schema();
  auto found = std::ranges::find(columns, column);
  // A renamed column keeps its cells by naming the same table.
  if (found == columns.end() && column.kind <= Kind::bag) {
    found = std::ranges::find_if(columns, [&](const Column& other) {
      return other.kind == column.kind && other.vocabulary == column.vocabulary &&
             !std::ranges::contains(schema_, other);
    });
  }
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

void SampleWriter::copy_cell(const Column& column, const Samples* from, size_t sample) {
  const auto source = from == nullptr ? std::nullopt : find_source_column(column, *from);
  if (column.kind == Kind::bag) {
    add_bag(source ? from->ids(sample, *source) : std::span<const IdIndex>());
  } else if (column.kind == Kind::id) {
    record_.push_back(source ? from->key(sample, *source) : kNoId);
  } else if (column.kind == Kind::number && source) {
    record_.push_back(std::bit_cast<uint32_t>(from->number(sample, *source)));
  } else {
    record_.resize(record_.size() + column.words());
  }
}

void SampleWriter::copy(IdIndex key, const Samples* from, size_t sample) {
  record_ = {key};
  for (const Column& column : std::span(schema_).subspan(1)) copy_cell(column, from, sample);
  out_.add<uint32_t>(record_);
}

void SampleWriter::add_interaction(std::array<IdIndex, 2> keys,
                                   const std::array<Samples, 2>& profiles) {
  record_.assign_range(keys);
  for (const Column& column : std::span(schema_).subspan(keys.size())) {
    const size_t side = find_source_column(column, profiles[0]) ? 0 : 1;
    copy_cell(column, keys[side] < profiles[side].size() ? &profiles[side] : nullptr, keys[side]);
  }
  out_.add<uint32_t>(record_);
}

}  // namespace troupe
