#include "runtime/training/recommenders/towers.h"

#include <cmath>
#include <numeric>

#include "runtime/cpu/finite.h"

namespace troupe {
namespace {

/// A longer history is thinned out evenly, which bounds the rows that a unit fetches.
constexpr size_t kMaxScoredHistory = 2000;

std::vector<IdIndex> thinned(std::span<const IdIndex> history) {
  std::vector<IdIndex> items(std::min(history.size(), kMaxScoredHistory));
  for (size_t i = 0; i < items.size(); ++i) items[i] = history[i * history.size() / items.size()];
  return items;
}

}  // namespace

TowerInputs::TowerInputs(const TwoTower& model, const Catalogue& catalogue)
    : model_(model),
      profiles_{FeatureReader(model.input(kUser), catalogue.profiles[kUser]),
                FeatureReader(model.input(kItem), catalogue.profiles[kItem])} {}

void TowerInputs::add(Side side, IdIndex id, size_t row_place, Lookups& lookups) const {
  add_id(side, id, row_place, lookups);
  profiles_[side].add(id, row_place, lookups);
}

void TowerInputs::add_id(Side side, IdIndex id, size_t row_place, Lookups& lookups) const {
  if (const float weight = model_.settings().towers[side].id_weight; weight > 0)
    lookups.add(side, {&id, 1}, row_place, weight);
}

void TowerInputs::add_history(std::span<const IdIndex> items, size_t row_place,
                              Lookups& lookups) const {
  lookups.add(kItem, items, row_place + model_.history_offset(), 1.0F / items.size());
}

Towers::Towers(Backend& backend, int threads, const TwoTower& model, const Catalogue& catalogue,
               const EvalSettings& eval, uint32_t shards)
    : model_(model),
      catalogue_(catalogue),
      views_{model.tables(), catalogue.vocabularies, shards},
      inputs_(model, catalogue),
      runner_(backend, model.layout()),
      steps_{Step(backend, model.encoding_graph(kUser), model.encoding_fields()),
             Step(backend, model.encoding_graph(kItem), model.encoding_fields())},
      shelf_(backend, threads, eval, Similarity::inner_product, catalogue.candidates.items().size(),
             model.vector_width()) {}

Lookups Towers::read(Side side, std::span<const IdIndex> ids) const {
  Lookups lookups(views_);
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t row = i % TwoTower::kEncodedRows;
    if (row == 0) lookups.begin_step();
    const size_t place = steps_[side].fields.input_place(side) + row * model_.input(side).width;
    inputs_.add(side, ids[i], place, lookups);
    if (side == kUser && model_.settings().history > 0)
      inputs_.add_history(thinned(catalogue_.items_of_users[kTrain].of(ids[i])), place, lookups);
  }
  return lookups;
}

Buffer Towers::encode(Side side, const Lookups& lookups, const Shares& shares) {
  const Step& step = steps_[side];
  const std::span encoded = step.fields.scores.in<const float>(step.report);
  const Buffer vectors = Buffer::reserve(lookups.step_count() * encoded.size_bytes());
  runner_.bind(*shares, DType::f32);
  for (size_t index = 0; index < lookups.step_count(); ++index) {
    lookups.write(index, step.fields.all_inputs(step.batch));
    runner_.run(step);
    if (!cpu::are_finite(encoded))
      throw RunError("a tower gives NaN or infinity: training has diverged");
    std::ranges::copy(encoded, &vectors.as<float>()[index * encoded.size()]);
  }
  runner_.unbind();
  return vectors;
}

RowRequest Towers::begin_ranking(std::span<const IdIndex> users,
                                 std::span<const SplitName> seen) const {
  const auto ranking = std::make_shared<Ranking>();
  ranking->users.assign(users.begin(), users.end());
  for (const IdIndex user : users) {
    Query& query = ranking->queries.emplace_back();
    for (const SplitName split : seen)
      catalogue_.candidates.add_places(catalogue_.items_of_users[split].of(user), query.excluded);
  }
  return {ranking->lookups.emplace(read(kUser, users)).finish(), ranking};
}

std::optional<RowRequest> Towers::go_on_ranking(const DeviceTask& task) {
  auto& ranking = static_cast<Ranking&>(*task.memo);
  if (task.shares != shelved_shares_) forget_items();
  shelved_shares_ = task.shares;
  ranking.lookups->receive(task.rows);
  const size_t width = model_.vector_width();
  if (!ranking.items) {
    const Buffer vectors = encode(kUser, *ranking.lookups, task.shares);
    for (size_t i = 0; i < ranking.queries.size(); ++i) {
      const std::span vector = vectors.as<const float>().subspan(i * width, width);
      ranking.queries[i].vector.assign(vector.begin(), vector.end());
    }
    ranking.items = shelf_.scan_kept(0, ranking.queries);
  } else if (shelf_.has(*ranking.items)) {
    ranking.items = shelf_.scan_kept(ranking.items->first, ranking.queries);
  } else {
    ItemBlock::Vectors block{width, encode(kItem, *ranking.lookups, task.shares),
                             std::vector<uint32_t>(ranking.items->count)};
    std::ranges::iota(block.rows, 0);
    ranking.items = shelf_.scan(*ranking.items, std::move(block), ranking.queries);
  }
  if (ranking.items->count == 0) return {};
  const std::span ids =
      catalogue_.candidates.items().subspan(ranking.items->first, ranking.items->count);
  return RowRequest{ranking.lookups.emplace(read(kItem, ids)).finish(), task.memo};
}

void Towers::forget_items() {
  shelf_.clear();
  shelved_shares_ = nullptr;
}

std::vector<SplitName> seen_before(SplitName split, const EvalSettings& eval) {
  if (!eval.excludes_seen) return {};
  return split == kValidation ? std::vector{kTrain} : std::vector{kTrain, kValidation};
}

bool is_cold_user(std::span<const float> vector) {
  return std::ranges::all_of(vector, [](float number) { return number == 0; });
}

std::vector<IdIndex> users_in(const Groups& groups) {
  std::vector<IdIndex> users;
  for (IdIndex user = 0; user < groups.owners(); ++user) {
    if (!groups.of(user).empty()) users.push_back(user);
  }
  return users;
}

}  // namespace troupe
