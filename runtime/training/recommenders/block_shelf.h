#pragma once

#include <deque>

#include "runtime/job/job.h"
#include "runtime/retrieval/search.h"

namespace troupe {

/// Takes searches through all items, a block at a time. It keeps the first blocks, as many as fit a
/// budget; each search must be given the others anew.
class BlockShelf {
 public:
  BlockShelf(Backend& backend, int threads, const EvalSettings& eval, Similarity similarity,
             size_t items, size_t width)
      : backend_(backend),
        searcher_(backend, threads, std::min(eval.top_ks.back(), items)),
        similarity_(similarity),
        items_(items),
        block_items_(ItemBlock::size_for(width)),
        // The vectors, and the sieve's form of them.
        room_(eval.memory_bytes / (2 * std::min(block_items_, items) *
                                   (width + Sieve::kExtraColumns) * sizeof(float))) {}

  /// Scans the kept blocks from item `first` on. Returns the items of the next block that is
  /// needed: none once the search is finished.
  Range scan_kept(size_t first, std::span<Query> queries) {
    for (; first < items_ && first / block_items_ < kept_.size(); first += block_items_)
      searcher_.scan(kept_[first / block_items_], queries);
    if (first >= items_) Searcher::finish(queries);
    return overlap({0, items_}, {first, block_items_});
  }

  /// Scans the block that was needed, then goes on as `scan_kept` does.
  Range scan(Range items, ItemBlock::Vectors vectors, std::span<Query> queries) {
    ItemBlock block(backend_, similarity_, items.first, std::move(vectors));
    searcher_.scan(block, queries);
    if (kept_.size() < room_ && items.first == kept_.size() * block_items_)
      kept_.push_back(std::move(block));
    return scan_kept(items.end(), queries);
  }

  bool has(Range items) const { return items.first / block_items_ < kept_.size(); }
  void clear() { kept_.clear(); }

 private:
  Backend& backend_;
  Searcher searcher_;
  Similarity similarity_;
  size_t items_;
  size_t block_items_;
  size_t room_;  ///< In blocks.
  std::deque<ItemBlock> kept_;
};

}  // namespace troupe
