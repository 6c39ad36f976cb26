#pragma once

#include "runtime/records/catalogue.h"
#include "runtime/training/recommenders/block_shelf.h"
#include "runtime/training/recommenders/lookups.h"
#include "runtime/training/step_runner.h"

namespace troupe {

/// Adds users' and items' rows of a two-tower model's inputs to lookups.
class TowerInputs {
 public:
  TowerInputs(const TwoTower& model, const Catalogue& catalogue);

  /// An id's own row, and the features of its profile.
  void add(Side side, IdIndex id, size_t row_place, Lookups& lookups) const;
  void add_id(Side side, IdIndex id, size_t row_place, Lookups& lookups) const;
  void add_history(std::span<const IdIndex> items, size_t row_place, Lookups& lookups) const;

 private:
  const TwoTower& model_;
  std::array<FeatureReader, 2> profiles_;
};

/// Gives the vectors of a trained two-tower model's users and items, and each user's top items.
class Towers {
 public:
  /// The model and the catalogue outlive it.
  Towers(Backend& backend, int threads, const TwoTower& model, const Catalogue& catalogue,
         const EvalSettings& eval, uint32_t shards);

  Lookups read(Side side, std::span<const IdIndex> ids) const;
  /// f32 rows for the ids that were read, and perhaps a few more. Throws RunError if one is not
  /// finite.
  Buffer encode(Side side, const Lookups& lookups, const Shares& shares);

  /// Some users' searches, while they are under way.
  struct Ranking final : Memo {
    std::vector<IdIndex> users;
    std::vector<Query> queries;  ///< Their matches are places among the candidates.
    std::optional<Lookups> lookups;
    std::optional<Range> items;  ///< Those that the lookups are of, unless they are of the users.
  };
  /// The users' items in the splits `seen` are left out of their lists.
  RowRequest begin_ranking(std::span<const IdIndex> users, std::span<const SplitName> seen) const;
  /// The task's memo is a Ranking, which is finished once no more rows are needed.
  std::optional<RowRequest> go_on_ranking(const DeviceTask& task);
  /// Frees the items' vectors, which rankings with the same parameters share.
  void forget_items();

 private:
  const TwoTower& model_;
  const Catalogue& catalogue_;
  TableViews views_;
  TowerInputs inputs_;
  StepRunner runner_;
  std::array<Step, 2> steps_;
  BlockShelf shelf_;
  Shares shelved_shares_;
};

/// The splits whose items a user has seen by the time of `split`.
std::vector<SplitName> seen_before(SplitName split, const EvalSettings& eval);

/// Whether the model knows nothing of the user with this vector, so that all items would tie.
bool is_cold_user(std::span<const float> vector);

/// The users who have items in `groups`.
std::vector<IdIndex> users_in(const Groups& groups);

}  // namespace troupe
