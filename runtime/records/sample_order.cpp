#include "runtime/records/sample_order.h"

#include "runtime/core/arithmetic.h"
#include "runtime/core/prefetch.h"

namespace troupe {

Permutation::Permutation(uint64_t count, uint64_t key)
    : count_(count), bits_(std::max<unsigned>(std::bit_width(count), 2)), keys_{} {
  for (uint64_t& round_key : keys_) round_key = key = mix(key);
}

/// A Feistel network permutes the numbers of `bits_` bits. Those past the count go through it
/// again.
uint64_t Permutation::at(uint64_t place) const {
  const unsigned low_bits = bits_ / 2;
  const unsigned high_bits = bits_ - low_bits;
  do {
    uint64_t high = place >> low_bits;
    uint64_t low = place - (high << low_bits);
    for (size_t round = 0; round < keys_.size(); round += 2) {
      high ^= mix(low ^ keys_[round]) >> (64 - high_bits);
      low ^= mix(high ^ keys_[round + 1]) >> (64 - low_bits);
    }
    place = high << low_bits | low;
  } while (place >= count_);
  return place;
}

/// The order of a resumed run depends on the result, in which a time counts as two words.
uint64_t SampleOrder::compute_window_size(const Samples& samples) {
  const size_t record_bytes = samples.record_bytes() - (samples.has_time() ? sizeof(float) : 0);
  return round_up(Samples::kWindowBytes / record_bytes, kChunkSamples);
}

SampleOrder::SampleOrder(const Samples& samples, bool shuffles, uint64_t seed)
    : samples_(samples),
      shuffles_(shuffles),
      seed_(seed),
      window_samples_(compute_window_size(samples)) {}

SampleOrder::Window SampleOrder::open(uint64_t epoch, uint64_t index) const {
  const auto key_at = [&](uint64_t position) {
    const RandomStream::Words words = RandomStream(seed_, Purpose::shuffle, epoch).at(position);
    return uint64_t{words[0]} << 32U | words[1];
  };
  const Range places = part_of({0, samples_.size()}, index, window_samples_);
  Window window{epoch, index, {}, Permutation(places.count, key_at(index + 1))};
  // The last chunk may be short, so it stays last.
  const uint64_t whole_chunks = samples_.size() / kChunkSamples;
  const Permutation chunk_order(whole_chunks, key_at(0));
  for (uint64_t chunk = places.first / kChunkSamples; chunk * kChunkSamples < places.end(); ++chunk)
    window.chunks.push_back(chunk < whole_chunks ? chunk_order.at(chunk) : chunk);
  return window;
}

std::vector<uint64_t> SampleOrder::samples_at(uint64_t epoch, Range places) {
  std::vector<uint64_t> samples;
  samples.reserve(places.count);
  for (uint64_t place = places.first; place < places.end(); ++place) {
    const uint64_t index = place / window_samples_;
    if (!window_ || window_->epoch != epoch || window_->index != index) {
      window_ = open(epoch, index);
      samples_.forget();
    }
    const uint64_t within = window_->order.at(place % window_samples_);
    const uint64_t shuffled =
        window_->chunks[within / kChunkSamples] * kChunkSamples + within % kChunkSamples;
    prefetch(samples_.record(samples.emplace_back(shuffles_ ? shuffled : place)).data(),
             samples_.record_bytes());
  }
  return samples;
}

}  // namespace troupe
