#pragma once

#include "runtime/eval/metrics.h"
#include "runtime/retrieval/search.h"

namespace troupe {

/// One query's true items.
struct Truth {
  std::vector<uint32_t> items;  ///< Those that a search can find, sorted.
  size_t count = 0;             ///< With those that it cannot.

  bool has(uint32_t item) const { return std::ranges::binary_search(items, item); }
};

/// What a query retrieves: the top `k` of each of its vectors in turn, without repeats.
std::vector<Match> retrieved(std::span<const Query> vectors, size_t k);

/// Adds a query with finished searches to a unit's tally. One without true items is only counted.
void tally_query(std::span<const Query> vectors, const Truth& truth, std::span<const size_t> top_ks,
                 Tally& tally);

/// Gives hit_rate@K, recall@K, any_hit@K, and ndcg@K unless a query has several vectors. It adds
/// `unseen_items` if a search cannot find some true ones, and with `has_counts` further counts.
std::unique_ptr<Scoreboard> make_ranking_scoreboard(std::vector<size_t> top_ks, bool has_counts);
std::vector<std::string> ranking_metric_names(const std::vector<size_t>& top_ks, bool has_counts);

}  // namespace troupe
