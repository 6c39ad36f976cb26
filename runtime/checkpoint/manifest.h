#pragma once

#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "runtime/checkpoint/steering.h"
#include "runtime/core/error.h"
#include "runtime/eval/metrics.h"
#include "runtime/params/values.h"
#include "runtime/tables/row_store.h"

namespace troupe {

/// A checkpoint whose files are missing, cut off or changed.
class DamagedCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

/// Call it in a catch block. A file that is missing or cut off becomes DamagedCheckpoint. Any other
/// error, such as EIO, says nothing about the file, and must not get the checkpoint removed.
[[noreturn]] inline void rethrow_read_error(const std::system_error& error) {
  if (error.code() == std::errc::no_such_file_or_directory ||
      error.code() == std::errc::no_message_available)
    throw DamagedCheckpoint("{}", error.what());
  throw;
}

/// What a job must not change when it resumes, by name: its model, its data, and so on.
using Identity = std::map<std::string, std::string>;

struct Piece {
  Plane plane;
  Range range;
  uint64_t checksum = 0;
};

struct SavedTable {
  std::string name;
  uint32_t width = 0;
  uint32_t states = 0;
  std::string optimizer;

  size_t record_bytes(RecordKind kind) const {
    return Record::bytes_with(kind == RecordKind::row ? size_t{width} + states : 0);
  }
};

struct RowPiece {
  uint32_t table = 0;
  RecordKind kind = RecordKind::row;
  uint32_t count = 0;
};

struct SavedRows {
  std::vector<RowPiece> pieces;
  uint64_t checksum = 0;
};

/// What one shard wrote.
struct ShardFile {
  std::string name;
  std::vector<Piece> pieces;
  uint64_t updates = 0;
  uint64_t digest = 0;
  std::vector<SavedRows> row_files;
  std::string optimizer_state;  ///< These two are what users' optimizers have saved.
  std::string table_optimizer_state;
};

/// The checkpoint with the best evaluation so far.
struct Best {
  std::string checkpoint;
  uint64_t lease = 0;
  std::string digest;
};

/// Describes a cut: the model with all leases below `lease`, and no other.
struct Manifest {
  Identity identity;
  std::vector<Parameter> parameters;
  std::vector<ShardFile> files;
  uint64_t lease = 0;
  uint32_t step_leases = 1;
  double train_seconds = 0;
  Series series;
  std::vector<SavedTable> tables;
  std::optional<Best> best;
  Steering steering;

  /// By table.
  std::map<std::string, uint64_t> row_counts() const;
  /// A hash of the parameters that is the same for any number of shards.
  std::string digest() const;
};

Buffer encode_manifest(const Manifest& manifest);
/// Throws DamagedCheckpoint, or InputError if a later version of Troupe wrote it.
Manifest decode_manifest(const Buffer& bytes);

/// Throws InputError, naming what differs, unless the job is the one that wrote the checkpoint.
void require_same_job(const Identity& checkpoint, const Identity& job);

}  // namespace troupe
