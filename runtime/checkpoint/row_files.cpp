#include "runtime/checkpoint/row_files.h"

#include <cmath>
#include <system_error>

#include "runtime/core/checksum.h"

namespace troupe {
namespace {

size_t bytes_of(const RowPiece& piece, const std::vector<SavedTable>& tables) {
  return piece.count * tables[piece.table].record_bytes(piece.kind);
}

}  // namespace

std::string row_file_name(const std::string& shard_file, uint32_t index) {
  return fmt::format("{}.rows{}", shard_file, index);
}

std::vector<SavedTable> describe_tables(const std::vector<Table>& tables,
                                        const TableSettings& settings) {
  std::vector<SavedTable> saved;
  saved.reserve(tables.size());
  for (const Table& table : tables) {
    saved.push_back({table.name, table.width,
                     static_cast<uint32_t>(state_count(settings.rule, table.width)),
                     settings.optimizer});
  }
  return saved;
}

RowFile take_rows(RowStore::Snapshot& snapshot, const std::vector<SavedTable>& tables,
                  const Buffer& room) {
  RowFile rows;
  size_t used = 0;
  for (uint32_t table = 0; table < tables.size(); ++table) {
    for (const RecordKind kind : {RecordKind::row, RecordKind::waiting}) {
      RowStore::Snapshot::Part& part = snapshot.tables[table];
      const uint32_t count = (kind == RecordKind::row ? part.rows : part.waiting)
                                 .take(room.as<std::byte>().subspan(used));
      if (count > 0) used += bytes_of(rows.pieces.emplace_back(table, kind, count), tables);
    }
  }
  rows.records = room.slice(0, used);
  return rows;
}

void write_rows(Store& store, const RowFile& rows, const std::vector<SavedTable>& tables,
                ShardFile& shard) {
  std::vector<uint64_t> salts;
  salts.reserve(tables.size());
  for (const SavedTable& table : tables)
    salts.push_back(checksum(std::as_bytes(std::span(table.name))));
  for_each_record(rows, tables, [&](const RowPiece& piece, const Record& record) {
    if (piece.kind != RecordKind::row) return;
    const std::span values(record.numbers(), tables[piece.table].width);
    // Such a checkpoint would push the sound ones out.
    if (cpu::sum_of(values.size(), [=](size_t i) { return values[i] * 0; }) != 0)
      throw RunError("an embedding is NaN or infinite: training has diverged");
    shard.digest += mix(checksum(std::as_bytes(values)) ^ mix(record.key ^ salts[piece.table]));
  });
  store.write(row_file_name(shard.name, shard.row_files.size()), {&rows.records, 1});
  shard.row_files.push_back({rows.pieces, checksum(rows.records.as<std::byte>())});
}

RowFile read_rows(const Store& store, const Manifest& manifest, const ShardFile& shard,
                  uint32_t index, const Buffer& room) {
  const SavedRows& saved = shard.row_files.at(index);
  size_t bytes = 0;
  for (const RowPiece& piece : saved.pieces) {
    const bool is_known = piece.table < manifest.tables.size();
    if (is_known) bytes += bytes_of(piece, manifest.tables);
    if (!is_known || bytes > room.size() || shard.name.contains('/'))
      throw DamagedCheckpoint("its manifest is malformed");
  }
  RowFile rows{saved.pieces, room.slice(0, bytes)};
  const std::string name = row_file_name(shard.name, index);
  try {
    store.read(name, 0, rows.records.as<std::byte>());
  } catch (const std::system_error& error) {
    rethrow_read_error(error);
  }
  if (checksum(rows.records.as<std::byte>()) != saved.checksum)
    throw DamagedCheckpoint("{} fails its checksum", name);
  return rows;
}

std::optional<size_t> find_saved(const Manifest& manifest, const Table& table) {
  const auto found = std::ranges::find(manifest.tables, table.name, &SavedTable::name);
  if (found == manifest.tables.end() || found->width != table.width) return {};
  return found - manifest.tables.begin();
}

void load_rows(const Store& store, const Manifest& manifest, uint32_t shard, uint32_t shards,
               RowStore& rows) {
  struct Move {
    size_t table;
    size_t numbers;
  };
  std::vector<std::optional<Move>> moves(manifest.tables.size());
  for (size_t table = 0; table < rows.tables().size(); ++table) {
    const auto index = find_saved(manifest, rows.tables()[table]);
    if (!index) continue;
    const SavedTable& saved = manifest.tables[*index];
    moves[*index] = {
        table, saved.width + (saved.optimizer == rows.settings().optimizer ? saved.states : 0)};
  }
  const Buffer room = Buffer::reserve(manifest.tables.empty() ? 0 : kRowFileBytes);
  for (size_t writer = 0; writer < manifest.files.size(); ++writer) {
    if (!share_keys(shard, shards, writer, manifest.files.size())) continue;
    const ShardFile& file = manifest.files[writer];
    for (uint32_t index = 0; index < file.row_files.size(); ++index) {
      for_each_record(read_rows(store, manifest, file, index, room), manifest.tables,
                      [&](const RowPiece& piece, const Record& record) {
                        const std::optional<Move>& move = moves[piece.table];
                        if (move && shard_of(record.key, shards) == shard)
                          rows.restore(move->table, piece.kind, record, move->numbers);
                      });
    }
  }
}

}  // namespace troupe
