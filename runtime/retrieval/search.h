#pragma once

#include "runtime/retrieval/item_block.h"

namespace troupe {

/// One vector's search for its top K. It is in host memory, so it may be dropped on any thread.
struct Query {
  std::vector<float> vector;
  std::vector<uint32_t> excluded;  ///< Sorted.
  std::vector<Match> best;         ///< In no order until `Searcher::finish`.
};

/// Finds the exact top K, one block of items after another. The back end's sieve leaves a few
/// candidates, and only those are scored precisely, so every back end gives the same matches.
class Searcher {
 public:
  Searcher(Backend& backend, int threads, size_t k) : backend_(backend), threads_(threads), k_(k) {}

  /// How many queries should be searched together, for about a second's work at most.
  static size_t queries_at_once(size_t items, size_t width, size_t k);

  /// Blocks must come in the order of their items.
  void scan(const ItemBlock& block, std::span<Query> queries);
  /// Sorts the matches, the best first.
  static void finish(std::span<Query> queries);

 private:
  class Shortlist;

  template <class Body>
  void for_each_query(size_t count, const Body& body) const;
  Sieve::Sifting make_sifting(size_t queries, const ItemBlock& block);

  Backend& backend_;
  int threads_;
  size_t k_;
  Sieve::Sifting room_;  ///< Its buffers are as large as any scan has needed.
};

}  // namespace troupe
