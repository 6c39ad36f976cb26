#pragma once

#include "runtime/report/console.h"
#include "runtime/report/run_folder.h"
#include "runtime/training/recommenders/towers.h"
#include "runtime/training/saved_model.h"

namespace troupe {

/// How many ids to prefetch the names of.
inline constexpr size_t kNamesAtOnce = 64;

/// A run's recommender, opened from its folder alone.
class SavedRecommender {
 public:
  /// Throws InputError.
  SavedRecommender(const RunFolder& folder, const Job& job, Console& console);

  const Catalogue& catalogue() const { return *catalogue_; }
  const std::vector<Table>& tables() const { return tables_; }
  bool has_towers() const { return model_.has_value(); }
  /// These three need towers.
  size_t vector_width() const { return model_->vector_width(); }
  using OnVector = std::function<void(IdIndex, std::span<const float>)>;
  void encode(Side side, std::span<const IdIndex> ids, const OnVector& take);
  /// Leaves out the items that a user has in any split, if `eval.exclude_seen` is set. A cold user
  /// gets the most popular items, with scores of 0.
  void rank(std::span<const IdIndex> users,
            const std::function<void(IdIndex, std::span<const Match>)>& take);

  /// Each id's row of a table. One that has no row gets zeros.
  void read_table(uint32_t table, const OnVector& take);

 private:
  std::vector<Match> list_popular_items(const Query& query);

  EvalSettings eval_;
  std::optional<TwoTower> model_;
  std::vector<Table> tables_;
  std::optional<Catalogue> catalogue_;
  std::optional<SavedModel> saved_;
  std::unique_ptr<Backend> backend_;
  std::optional<Towers> towers_;
  std::vector<uint32_t> popular_candidates_;  ///< Filled on first use.
};

}  // namespace troupe
