#include "runtime/tables/table.h"

#include <algorithm>

#include "runtime/core/checksum.h"
#include "runtime/core/error.h"

namespace troupe {

std::optional<size_t> RowKeys::numbers_in(const std::vector<Table>& tables) const {
  if (counts.size() != tables.size()) return {};
  size_t rows = 0;
  size_t numbers = 0;
  for (size_t table = 0; table < tables.size(); ++table) {
    rows += counts[table];
    numbers += size_t{counts[table]} * tables[table].width;
  }
  if (keys.size() != rows * sizeof(uint64_t)) return {};
  return numbers;
}

RowMaker::RowMaker(const Table& table, uint64_t seed)
    : salt_(checksum(std::as_bytes(std::span(table.name)), seed)),
      width_(table.width),
      spread_(table.spread) {}

uint32_t find_or_add(std::vector<Table>& tables, const Table& table) {
  if (table.width < 1 || table.width > Table::kMaxWidth)
    throw InputError("the table `{}` needs a width from 1 to {}", table.name, Table::kMaxWidth);
  const uint32_t index = std::ranges::find(tables, table.name, &Table::name) - tables.begin();
  if (index == tables.size()) tables.push_back(table);
  if (tables[index].width != table.width)
    throw InputError("the table `{}` has the widths {} and {}", table.name, tables[index].width,
                     table.width);
  return index;
}

}  // namespace troupe
