#include "runtime/retrieval/ranking.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <cmath>

namespace troupe {
namespace {

/// A tally's sums are these, then a group of the others for each K.
enum Total : size_t {
  kTruthItems,
  kUnseenItems,
  kQueriesLeftOut,
  kQueriesOfSeveralVectors,
  kTotals
};
enum AtK : size_t { kHits, kRecall, kAnyHit, kGain, kSumsAtK };

double discount(size_t rank) { return 1 / std::log2(rank + 2.0); }

class RankingScoreboard final : public Scoreboard {
 public:
  RankingScoreboard(std::vector<size_t> top_ks, bool has_counts)
      : top_ks_(std::move(top_ks)),
        has_counts_(has_counts),
        sums_(kTotals + kSumsAtK * top_ks_.size()) {}

  void add(uint64_t /*unit*/, const Tally& tally) override {
    queries_ += tally.judged;
    for (size_t i = 0; i < tally.sums.size(); ++i) sums_.at(i) += tally.sums[i];
  }

  Metrics metrics() const override {
    Metrics metrics;
    for (size_t i = 0; i < top_ks_.size() && queries_ > 0; ++i) {
      const double* sums = &sums_[kTotals + i * kSumsAtK];
      const auto at_k = [&](const char* name) -> double& {
        return metrics[fmt::format("{}@{}", name, top_ks_[i])];
      };
      at_k("hit_rate") = sums[kHits] / sums_[kTruthItems];
      at_k("recall") = sums[kRecall] / queries_;
      at_k("any_hit") = sums[kAnyHit] / queries_;
      if (sums_[kQueriesOfSeveralVectors] == 0) at_k("ndcg") = sums[kGain] / queries_;
      if (!has_counts_) continue;
      metrics["hits"] = at_k("hits") = sums[kHits];
      metrics["truth_items"] = sums_[kTruthItems];
      metrics["queries"] = queries_;
      metrics["skipped_queries"] = sums_[kQueriesLeftOut];
    }
    if (sums_[kQueriesLeftOut] > 0) metrics["skipped_queries"] = sums_[kQueriesLeftOut];
    if (sums_[kUnseenItems] > 0) metrics["unseen_items"] = sums_[kUnseenItems];
    return metrics;
  }

 private:
  std::vector<size_t> top_ks_;
  bool has_counts_;
  std::vector<double> sums_;
  uint64_t queries_ = 0;
};

}  // namespace

std::vector<Match> retrieved(std::span<const Query> vectors, size_t k) {
  std::vector<Match> matches;
  absl::flat_hash_set<uint32_t> seen;
  for (const Query& query : vectors) {
    for (const Match& match : std::span(query.best).first(std::min(k, query.best.size()))) {
      if (vectors.size() == 1 || seen.insert(match.item).second) matches.push_back(match);
    }
  }
  return matches;
}

void tally_query(std::span<const Query> vectors, const Truth& truth, std::span<const size_t> top_ks,
                 Tally& tally) {
  tally.sums.resize(kTotals + kSumsAtK * top_ks.size());
  if (truth.count == 0) {
    ++tally.sums[kQueriesLeftOut];
    return;
  }
  ++tally.judged;
  tally.sums[kUnseenItems] += truth.count - truth.items.size();
  tally.sums[kTruthItems] += truth.count;
  tally.sums[kQueriesOfSeveralVectors] += vectors.size() > 1 ? 1 : 0;
  for (size_t i = 0; i < top_ks.size(); ++i) {
    const std::vector<Match> matches = retrieved(vectors, top_ks[i]);
    double hits = 0;
    double gain = 0;
    for (size_t rank = 0; rank < matches.size(); ++rank) {
      if (!truth.has(matches[rank].item)) continue;
      ++hits;
      gain += discount(rank);
    }
    double ideal = 0;
    for (size_t rank = 0; rank < std::min(top_ks[i], truth.count); ++rank) ideal += discount(rank);
    double* sums = &tally.sums[kTotals + i * kSumsAtK];
    sums[kHits] += hits;
    sums[kRecall] += hits / truth.count;
    sums[kAnyHit] += hits > 0 ? 1 : 0;
    sums[kGain] += gain / ideal;
  }
}

std::unique_ptr<Scoreboard> make_ranking_scoreboard(std::vector<size_t> top_ks, bool has_counts) {
  return std::make_unique<RankingScoreboard>(std::move(top_ks), has_counts);
}

std::vector<std::string> ranking_metric_names(const std::vector<size_t>& top_ks, bool has_counts) {
  std::vector<std::string> names;
  if (has_counts) names = {"hits", "truth_items", "queries", "skipped_queries"};
  for (const size_t k : top_ks) {
    if (has_counts) names.push_back(fmt::format("hits@{}", k));
    for (const char* name : {"hit_rate", "recall", "any_hit", "ndcg"})
      names.push_back(fmt::format("{}@{}", name, k));
  }
  return names;
}

}  // namespace troupe
