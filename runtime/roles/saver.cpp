#include "runtime/roles/saver.h"

#include <utility>

#include "runtime/checkpoint/shard_file.h"

namespace troupe {

void Saver::save(State state, std::function<void()> on_progress, Done done) {
  state_ = std::move(state);
  on_progress_ = std::move(on_progress);
  done_ = std::move(done);
  is_busy_ = true;
  room_ = Buffer::reserve(tables_.empty() ? 0 : kRowFileBytes);
  write_more(ShardFile(state_.head));
}

void Saver::abandon() {
  state_ = {};
  done_ = nullptr;
}

void Saver::write_more(const ShardFile& so_far) {
  if (!done_) return finish({}, "");
  const auto failed = [this](const std::string& error) { finish({}, error); };
  const RowFile rows = take_rows(*state_.rows, tables_, room_);
  if (rows.pieces.empty()) {
    state_.rows.reset();
    const auto work = [so_far, store = store_, stretches = state_.stretches] {
      return finish_shard_file(*store, so_far, stretches);
    };
    clerk_.run(work, [this](const ShardFile& file) { finish(file, ""); }, failed);
  } else {
    const auto work = [so_far, rows, store = store_, tables = tables_] {
      ShardFile file = so_far;
      write_rows(*store, rows, tables, file);
      return file;
    };
    clerk_.run(work, [this](const ShardFile& file) { write_more(file); }, failed);
  }
  on_progress_();
}

void Saver::finish(const ShardFile& file, const std::string& error) {
  is_busy_ = false;
  state_ = {};
  room_ = {};
  if (done_) std::exchange(done_, nullptr)(file, error);
}

}  // namespace troupe
