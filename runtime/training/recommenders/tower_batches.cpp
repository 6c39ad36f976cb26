#include "runtime/training/recommenders/tower_batches.h"

#include <cmath>

#include "runtime/core/prefetch.h"

namespace troupe {
namespace {

/// The bias of a row that holds no item.
constexpr float kNeverChosen = -1e30F;
/// A user may have nearly all items.
constexpr int kMaxRedraws = 8;
constexpr size_t kRareCount = 256;

}  // namespace

class TowerBatches::Draws {
 public:
  Draws(uint64_t seed, Purpose purpose, uint64_t batch) {
    const RandomStream::Words words = RandomStream(seed, purpose).at(batch);
    key_ = uint64_t{words[0]} << 32U | words[1];
  }

  template <class T>
  T one_of(std::span<const T> choices) {
    return choices[to_below(static_cast<uint32_t>(mix(key_ ^ mix(count_++))), choices.size())];
  }

 private:
  uint64_t key_;
  uint64_t count_ = 0;
};

TowerBatches::TowerBatches(const TwoTower& model, const PreparedData& data, const Job& job)
    : model_(model),
      data_(data),
      train_(data.splits[kTrain]),
      seed_(job.train.seed),
      inputs_(model, data.catalogue) {
  if (job.recommender->files.sides[kUser].files.empty())
    own_user_features_.emplace(model.input(kUser), train_);
}

void TowerBatches::read(uint64_t batch, std::span<const uint64_t> samples, const StepFields& fields,
                        ReadSteps& steps) {
  read_users(samples, {seed_, Purpose::history, batch}, steps.lookups);
  const Draws negatives(seed_, Purpose::negatives, batch);
  if (model_.settings().loss == TwoTowerSettings::Loss::in_batch) {
    read_shared_items(samples, negatives, fields, steps);
  } else {
    read_own_items(samples, negatives, fields, steps);
  }
}

void TowerBatches::read_users(std::span<const uint64_t> samples, Draws draws, Lookups& lookups) {
  constexpr size_t kLead = 4;
  constexpr size_t kMostFetchedBytes = 512;
  const size_t most = model_.settings().history;
  for (size_t row = 0; row < samples.size(); ++row) {
    const size_t place = row * model_.input(kUser).width;
    const IdIndex user = train_.key(samples[row], kUser);
    if (own_user_features_) {
      inputs_.add_id(kUser, user, place, lookups);
      own_user_features_->add(samples[row], place, lookups);
    } else {
      inputs_.add(kUser, user, place, lookups);
    }
    if (most == 0) continue;
    const Groups& histories = data_.catalogue.items_of_users[kTrain];
    if (row + kLead < samples.size()) {
      const std::span coming = histories.of(train_.key(samples[row + kLead], kUser));
      prefetch(coming.data(), std::min(coming.size_bytes(), kMostFetchedBytes));
    }
    const std::span items = histories.of(user);
    history_.assign(items.begin(), items.size() <= most + 1 ? items.end() : items.begin());
    while (items.size() > most + 1 && history_.size() < most)
      history_.push_back(draws.one_of(items));
    // The item to predict must not give itself away.
    std::erase(history_, train_.key(samples[row], kItem));
    inputs_.add_history(history_, place, lookups);
  }
}

/// Popular items are in more batches, and so serve more often as wrong answers. Taking this from
/// their scores makes up for it.
float TowerBatches::log_chance_in_batch(uint64_t item_count, size_t batch_size) const {
  const auto log_missed = [](double chance, size_t draws) {
    return draws == 0 ? 0 : draws * std::log1p(-chance);
  };
  const double share = static_cast<double>(item_count) / train_.size();
  const double uniform = 1.0 / data_.catalogue.candidates.items().size();
  return std::log(-std::expm1(static_cast<float>(
      log_missed(share, batch_size) + log_missed(uniform, model_.settings().negatives))));
}

/// Each item is in the batch once, so no user meets their own item as a wrong answer.
void TowerBatches::read_shared_items(std::span<const uint64_t> samples, Draws draws,
                                     const StepFields& fields, ReadSteps& steps) const {
  const size_t biases = fields.input_place(TwoTower::kItemBiases);
  const size_t rows = fields.inputs[kItem].type.rows();
  absl::flat_hash_map<IdIndex, uint32_t> row_of(rows);
  // Most items are rare, and share a few counts.
  std::array<std::optional<float>, kRareCount> of_rare;
  const auto bias_for = [&](uint64_t count) {
    if (count >= kRareCount) return -log_chance_in_batch(count, samples.size());
    if (!of_rare[count]) of_rare[count] = -log_chance_in_batch(count, samples.size());
    return *of_rare[count];
  };
  const auto add = [&](IdIndex item) {
    const auto [entry, is_new] = row_of.try_emplace(item, row_of.size());
    if (is_new) {
      inputs_.add(kItem, item,
                  fields.input_place(kItem) + entry->second * model_.input(kItem).width,
                  steps.lookups);
      steps.lookups.set(biases + entry->second, bias_for(data_.item_counts[item]));
    }
    return entry->second;
  };
  for (const uint64_t sample : samples) prefetch(&data_.item_counts[train_.key(sample, kItem)]);
  for (const uint64_t sample : samples)
    steps.targets.back().push_back(add(train_.key(sample, kItem)));
  for (uint32_t i = 0; i < model_.settings().negatives; ++i)
    add(draws.one_of(data_.catalogue.candidates.items()));
  for (size_t row = row_of.size(); row < rows; ++row) steps.lookups.set(biases + row, kNeverChosen);
}

/// A sample's item comes first among its own.
void TowerBatches::read_own_items(std::span<const uint64_t> samples, Draws draws,
                                  const StepFields& fields, ReadSteps& steps) const {
  const Catalogue& catalogue = data_.catalogue;
  size_t row = 0;
  const auto add = [&](IdIndex item) {
    inputs_.add(kItem, item, fields.input_place(kItem) + row++ * model_.input(kItem).width,
                steps.lookups);
  };
  for (const uint64_t sample : samples) {
    add(train_.key(sample, kItem));
    const std::span known = catalogue.items_of_users[kTrain].of(train_.key(sample, kUser));
    for (uint32_t i = 0; i < model_.settings().negatives; ++i) {
      IdIndex item = draws.one_of(catalogue.candidates.items());
      for (int redraws = 0; redraws < kMaxRedraws && std::ranges::binary_search(known, item);
           ++redraws)
        item = draws.one_of(catalogue.candidates.items());
      add(item);
    }
  }
  steps.targets.back().assign(samples.size(), 0);
}

}  // namespace troupe
