#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/store/store.h"

// The files in which a checkpoint keeps embedding rows. Each is small, so that a shard can write
// its tables out of little memory.
namespace troupe {

inline constexpr size_t kRowFileBytes = size_t{16} << 20U;

std::string row_file_name(const std::string& shard_file, uint32_t index);
std::vector<SavedTable> describe_tables(const std::vector<Table>& tables,
                                        const TableSettings& settings);

/// One file's pieces, and their records one after another.
struct RowFile {
  std::vector<RowPiece> pieces;
  Buffer records;
};

/// Takes as many records as fit into `room`. There are no pieces once all are taken.
RowFile take_rows(RowStore::Snapshot& snapshot, const std::vector<SavedTable>& tables,
                  const Buffer& room);
/// Writes `rows` as the next row file of `shard`, and notes it there. It does not sync.
void write_rows(Store& store, const RowFile& rows, const std::vector<SavedTable>& tables,
                ShardFile& shard);

/// Reads and checks row file `index` of `shard` into `room`. Throws DamagedCheckpoint.
RowFile read_rows(const Store& store, const Manifest& manifest, const ShardFile& shard,
                  uint32_t index, const Buffer& room);

/// Calls visit(piece, record) for each record.
template <class Visit>
void for_each_record(const RowFile& rows, const std::vector<SavedTable>& tables, Visit visit) {
  const std::byte* next = rows.records.data();
  for (const RowPiece& piece : rows.pieces) {
    const size_t bytes = tables[piece.table].record_bytes(piece.kind);
    for (size_t i = 0; i < piece.count; ++i, next += bytes)
      visit(piece, *reinterpret_cast<const Record*>(next));
  }
}

/// The index of the checkpoint's table with the name and width of `table`, if it has one.
std::optional<size_t> find_saved(const Manifest& manifest, const Table& table);

/// Fills `rows` with what shard `shard` of `shards` holds of each table that the checkpoint has,
/// however many shards wrote it. States of another optimizer are left out. Throws
/// DamagedCheckpoint.
void load_rows(const Store& store, const Manifest& manifest, uint32_t shard, uint32_t shards,
               RowStore& rows);

}  // namespace troupe
