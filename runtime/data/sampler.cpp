#include "runtime/data/sampler.h"

#include <numeric>

#include "runtime/core/random.h"

namespace troupe {

Sampler::Sampler(const Plan& plan, Sampling sampling, uint64_t seed)
    : plan_(plan), sampling_(sampling), seed_(seed), order_(plan.size().epoch_samples) {}

void Sampler::order_epoch(uint32_t epoch) {
  ordered_epoch_ = epoch;
  std::ranges::iota(order_, 0);
  if (!sampling_.shuffle) return;
  // Not std::shuffle, whose result depends on the standard library.
  const RandomStream random(seed_, Purpose::shuffle, epoch);
  RandomStream::Words words{};
  for (uint32_t i = 0; i < order_.size(); ++i) {
    if (i % words.size() == 0) words = random.at(i / words.size());
    std::swap(order_[i], order_[to_below(words[i % words.size()], i + 1)]);
  }
}

void Sampler::pick(uint64_t batch, std::span<Pick> picks) {
  const auto epoch = static_cast<uint32_t>(batch / plan_.epoch_batches());
  if (ordered_epoch_ != epoch) order_epoch(epoch);
  const RandomStream random(seed_, Purpose::augment, epoch);
  const auto shift = [&](uint32_t word) {
    return static_cast<int32_t>(to_below(word, 2 * sampling_.max_shift + 1)) - sampling_.max_shift;
  };
  size_t place = plan_.places_of(batch).first;
  for (Pick& pick : picks) {
    const RandomStream::Words words = random.at(place);
    const bool is_flipped = sampling_.flip && words[2] % 2 == 1;
    pick = {order_[place++], shift(words[0]), shift(words[1]), is_flipped ? 1 : 0};
  }
}

}  // namespace troupe
