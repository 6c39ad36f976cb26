#include "apps/saved_recommender.h"

#include <numeric>
#include <ranges>
#include <utility>

#include "runtime/training/device_pool.h"

namespace troupe {
namespace {

constexpr size_t kIdsAtOnce = 4096;

}  // namespace

SavedRecommender::SavedRecommender(const RunFolder& folder, const Job& job, Console& console)
    : eval_(job.eval) {
  if (!job.recommender)
    throw InputError("the model of {} is neither two_tower nor click", folder.path().string());
  const auto open = [&](const auto& model) {
    tables_ = model.tables();
    saved_.emplace(folder.path(), job, model.layout(), tables_, console.warner());
    ArrayFolder(folder.catalogue()).verify();
    catalogue_.emplace(folder.catalogue(), model.recipe(job.recommender->files));
  };
  if (const auto* click = std::get_if<ClickSettings>(&job.recommender->model)) {
    open(ClickModel(*click));
    return;
  }
  open(model_.emplace(std::get<TwoTowerSettings>(job.recommender->model)));
  // A model that was trained on a GPU must open where there is none.
  const DevicePool devices({.workers = 1}, {DeviceChoice::automatic}, false);
  backend_ = devices.for_worker(0);
  towers_.emplace(*backend_, devices.threads(), *model_, *catalogue_, eval_, 1);
}

void SavedRecommender::encode(Side side, std::span<const IdIndex> ids, const OnVector& take) {
  for (const std::span part : std::views::chunk(ids, kIdsAtOnce)) {
    Lookups lookups = towers_->read(side, part);
    lookups.receive(saved_->rows(lookups.finish()));
    const Buffer vectors = towers_->encode(side, lookups, saved_->shares());
    const float* vector = vectors.as<const float>().data();
    for (const std::span some : std::views::chunk(part, kNamesAtOnce)) {
      catalogue_->vocabularies[side].prefetch(some);
      for (const IdIndex id : some)
        take(id, {std::exchange(vector, vector + vector_width()), vector_width()});
    }
  }
}

void SavedRecommender::rank(std::span<const IdIndex> users,
                            const std::function<void(IdIndex, std::span<const Match>)>& take) {
  const size_t at_once = Searcher::queries_at_once(catalogue_->candidates.items().size(),
                                                   vector_width(), eval_.top_ks.back());
  std::vector<SplitName> seen;
  if (eval_.excludes_seen) seen = {kTrain, kValidation, kTest};
  for (const std::span part : std::views::chunk(users, at_once)) {
    const RowRequest request = towers_->begin_ranking(part, seen);
    saved_->serve(request, [&](const DeviceTask& task) { return towers_->go_on_ranking(task); });
    for (size_t i = 0; i < part.size(); ++i) {
      const Query& query = static_cast<Towers::Ranking&>(*request.memo).queries[i];
      take(part[i], is_cold_user(query.vector) ? list_popular_items(query) : query.best);
    }
  }
}

std::vector<Match> SavedRecommender::list_popular_items(const Query& query) {
  const std::span items = catalogue_->candidates.items();
  if (popular_candidates_.empty()) {
    std::vector<uint32_t> user_counts(catalogue_->vocabularies[kItem].size());
    catalogue_->items_of_users[kTrain].list([&](IdIndex, IdIndex item) { ++user_counts[item]; });
    popular_candidates_.resize(items.size());
    std::ranges::iota(popular_candidates_, 0);
    std::ranges::stable_sort(popular_candidates_, std::greater(),
                             [&](uint32_t candidate) { return user_counts[items[candidate]]; });
  }
  std::vector<Match> matches;
  for (const uint32_t candidate : popular_candidates_) {
    if (matches.size() == eval_.top_ks.back()) break;
    if (!std::ranges::binary_search(query.excluded, candidate)) matches.push_back({0, candidate});
  }
  return matches;
}

void SavedRecommender::read_table(uint32_t table, const OnVector& take) {
  saved_->read_rows(table, catalogue_->vocabularies[table].keys(), take);
}

}  // namespace troupe
