#pragma once

#include <span>

#include "runtime/text/line_reader.h"

namespace troupe {

struct TableFormat {
  enum class Kind : uint8_t {
    csv,
    tsv,
    lists,  ///< Lines of `user item item ...`, read as rows of a user and an item.
    npy,
  };

  Kind kind = Kind::csv;
  std::vector<std::string> columns;  ///< All of them, for files without a header.
  std::string separator;             ///< If it is empty, the columns settle it.
  /// Whether the header may have another name for the first column that is asked for.
  bool allows_renamed_key = false;
};

struct TableRow {
  std::span<const std::string_view> cells;  ///< Those that were asked for, in that order.
  bool has_decimal_comma = false;           ///< Whether its numbers may have one.
  bool has_guessed_key = false;             ///< See TableFormat::allows_renamed_key.
};

/// Calls `visit` for each row of the files. A BadContent from it, like any mistake in the files,
/// becomes an InputError with the file and the line.
void read_table(const Paths& files, const TableFormat& format,
                const std::vector<std::string>& wanted, Intake& intake,
                const std::function<void(const TableRow&)>& visit);

/// The same for each line of `first other other ...`, with all of its cells. With
/// `has_unknown_ids`, the caller cannot check the ids, so what looks like a title or a stray quote
/// is refused.
void read_lists(const Paths& files, Intake& intake,
                const std::function<void(std::span<const std::string_view>)>& visit,
                bool has_unknown_ids = true);

}  // namespace troupe
