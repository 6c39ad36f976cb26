#pragma once

#include "runtime/checkpoint/row_files.h"
#include "runtime/roles/clerk.h"

namespace troupe {

/// Writes one shard's part of a checkpoint while training goes on. It copies rows out of their
/// snapshot on the shard's own thread, a file at a time, so the tables need no lock.
class Saver {
 public:
  struct State {
    ShardFile head;  ///< All but what is yet to be written.
    std::vector<Stretch> stretches;
    std::unique_ptr<RowStore::Snapshot> rows;
  };
  /// Given either the file or an error.
  using Done = std::function<void(const ShardFile& file, const std::string& error)>;

  Saver(std::shared_ptr<Store> store, Clerk clerk, std::vector<SavedTable> tables)
      : store_(std::move(store)), clerk_(std::move(clerk)), tables_(std::move(tables)) {}

  /// Whether the clerk may still be reading what was last given.
  bool is_busy() const { return is_busy_; }
  bool holds_rows() const { return state_.rows != nullptr; }

  /// `on_progress` is called whenever the snapshot has let go of some rows.
  void save(State state, std::function<void()> on_progress, Done done);
  /// Lets go of the snapshot at once. Neither callback is called any more.
  void abandon();

 private:
  void write_more(const ShardFile& so_far);
  void finish(const ShardFile& file, const std::string& error);

  std::shared_ptr<Store> store_;
  Clerk clerk_;
  std::vector<SavedTable> tables_;
  State state_;
  Buffer room_;
  std::function<void()> on_progress_;
  Done done_;
  bool is_busy_ = false;
};

}  // namespace troupe
