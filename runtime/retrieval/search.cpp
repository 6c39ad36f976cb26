#include "runtime/retrieval/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/core/prefetch.h"
#include "runtime/cpu/team.h"

namespace troupe {
namespace {

constexpr auto kBeats = [](const Match& a, const Match& b) { return a.beats(b); };

float rounded_down(double number) {
  const auto rounded = static_cast<float>(number);
  return rounded > number ? std::nextafter(rounded, -INFINITY) : rounded;
}

/// A number that at least `k` of these reach, and hardly more. Counting vectorises, which makes a
/// bisection several times quicker than std::nth_element.
float reached_by(size_t k, std::span<const float> numbers) {
  constexpr int kMostRounds = 64;
  const float* all = numbers.data();
  float low = all[0];
  float high = all[0];
#pragma omp simd reduction(min : low) reduction(max : high)
  for (size_t i = 0; i < numbers.size(); ++i) {
    low = all[i] < low ? all[i] : low;
    high = all[i] > high ? all[i] : high;
  }
  for (int round = 0; round < kMostRounds; ++round) {
    const float middle = low / 2 + high / 2;
    if (middle <= low || middle >= high) break;
    uint32_t count = 0;
#pragma omp simd reduction(+ : count)
    for (size_t i = 0; i < numbers.size(); ++i) count += all[i] >= middle ? 1 : 0;
    if (count >= k && count <= k + k / 16) return middle;
    (count >= k ? low : high) = middle;
  }
  return low;
}

}  // namespace

/// The items of one block that may yet be among one query's best. Its scores are the sieve's.
class Searcher::Shortlist {
 public:
  Shortlist() = default;
  Shortlist(const ItemBlock& block, Query& query, size_t k, float* sifted)
      : block_(&block), query_(&query), k_(k), aim_(block.aim(query.vector.data(), sifted)) {
    if (query.best.size() == k) heed_best();
  }

  /// K items that come earlier are known to score this much.
  float threshold() const { return threshold_; }

  void add(std::span<const Sieve::Pass> passes, std::vector<float>& scratch) {
    const size_t known = candidates_.size();
    candidates_.resize(known + passes.size());
    const uint32_t first_item = block_->items().first;
    std::ranges::transform(passes, candidates_.begin() + known, [&](Sieve::Pass pass) {
      return Candidate{block_->lower_bound(aim_, pass), pass.score, first_item + pass.item};
    });
    if (const std::vector<uint32_t>& excluded = query_->excluded; !excluded.empty()) {
      const auto is_excluded = [&](Candidate one) {
        return std::ranges::binary_search(excluded, one.item);
      };
      candidates_.erase(std::remove_if(candidates_.begin() + known, candidates_.end(), is_excluded),
                        candidates_.end());
    }
    if (candidates_.size() == known || candidates_.size() < k_) return;
    scratch.resize(candidates_.size());
    std::ranges::transform(candidates_, scratch.begin(), &Candidate::least);
    cpu::run_vectorized(cpu::best_target(),
                        [&] { threshold_ = std::max(threshold_, reached_by(k_, scratch)); });
    size_t kept = 0;
    for (const Candidate candidate : candidates_) {
      candidates_[kept] = candidate;
      kept += candidate.most >= threshold_ ? 1 : 0;
    }
    candidates_.resize(kept);
    // Scores this close together are beyond the sieve.
    if (kept > 8 * k_ + 256) settle();
  }

  /// Scores the candidates precisely, and keeps the best.
  void settle() {
    std::vector<Match>& best = query_->best;
    const size_t known = best.size();
    best.reserve(known + candidates_.size());
    for (const Candidate& candidate : candidates_) best.push_back({0, candidate.item});
    candidates_.clear();
    block_->score(query_->vector.data(), aim_, std::span(best).subspan(known));
    if (best.size() < k_ || best.size() == known) return;
    std::ranges::nth_element(best, best.begin() + (k_ - 1), kBeats);
    best.resize(k_);
    heed_best();
  }

 private:
  struct Candidate {
    float least;
    float most;
    uint32_t item;
  };

  /// A full list of the best ends with the worst of them.
  void heed_best() {
    threshold_ =
        std::max(threshold_, rounded_down((query_->best.back().score - aim_.offset) / aim_.unit));
  }

  const ItemBlock* block_ = nullptr;
  Query* query_ = nullptr;
  size_t k_ = 0;
  ItemBlock::Aim aim_;
  float threshold_ = -INFINITY;
  std::vector<Candidate> candidates_;
};

size_t Searcher::queries_at_once(size_t items, size_t width, size_t k) {
  constexpr size_t kMostProducts = size_t{1} << 37U;
  constexpr size_t kMostMatches = size_t{1} << 17U;
  // With fewer, fetching the items would take longer than scoring them.
  const size_t by_work = std::clamp<size_t>(kMostProducts / (items * width), 256, 512);
  return std::clamp<size_t>(kMostMatches / std::min(k, items), 1, by_work);
}

template <class Body>
void Searcher::for_each_query(size_t count, const Body& body) const {
  constexpr int64_t kCost = 1024;
  cpu::Team(threads_).share(count, kCost, [&](cpu::Part part) {
    std::vector<float> scratch;
    for (int64_t query = part.first; query < part.end; ++query) body(query, scratch);
  });
}

Sieve::Sifting Searcher::make_sifting(size_t queries, const ItemBlock& block) {
  const auto part = [&](Buffer& buffer, size_t bytes, auto allocate) {
    if (buffer.size() < bytes) buffer = (backend_.*allocate)(bytes);
    return buffer.slice(0, bytes);
  };
  const size_t columns = block.width() + Sieve::kExtraColumns;
  const size_t room = round_up(std::min(6 * k_ + 640, block.items().count), Sieve::kAlignment);
  return {{},
          part(room_.queries, queries * columns * sizeof(float), &Backend::allocate),
          part(room_.thresholds, queries * sizeof(float), &Backend::allocate),
          part(room_.counts, queries * sizeof(uint32_t), &Backend::allocate),
          room,
          part(room_.passes, queries * room * sizeof(Sieve::Pass), &Backend::allocate_host)};
}

void Searcher::scan(const ItemBlock& block, std::span<Query> queries) {
  if (queries.empty()) return;
  Sieve::Sifting job = make_sifting(queries.size(), block);
  const Buffer sifted = Buffer::allocate(job.queries.size());
  const Buffer thresholds = Buffer::allocate(job.thresholds.size());
  const Buffer counts = Buffer::allocate(job.counts.size());
  std::vector<Shortlist> lists(queries.size());
  for_each_query(queries.size(), [&](size_t i, auto&) {
    const size_t columns = block.width() + Sieve::kExtraColumns;
    lists[i] = {block, queries[i], k_, &sifted.as<float>()[i * columns]};
  });
  backend_.copy(job.queries, sifted);

  const auto passes_of = [&](size_t query) {
    return job.passes.as<const Sieve::Pass>().subspan(query * job.room,
                                                      counts.as<uint32_t>()[query]);
  };

  // A range as long as all before it lets about K items pass.
  const Range all{0, block.items().count};
  size_t length = round_up(std::max(2 * k_, block.items().first), Sieve::kAlignment);
  for (size_t done = 0; done < all.count;) {
    job.items = overlap(all, {done, length});
    std::ranges::transform(lists, thresholds.as<float>().begin(), &Shortlist::threshold);
    backend_.copy(job.thresholds, thresholds);
    block.sieve().sift(job);
    backend_.copy(counts, job.counts);
    backend_.finish();
    if (std::ranges::max(counts.as<uint32_t>()) > job.room) {
      length = std::max(round_up(job.items.count / 4, Sieve::kAlignment), job.room);
      continue;
    }
    for_each_query(queries.size(), [&](size_t i, std::vector<float>& scratch) {
      lists[i].add(passes_of(i), scratch);
      if (i + 2 < lists.size())
        prefetch(passes_of(i + 2).data(), passes_of(i + 2).size_bytes() + 1);
    });
    done = job.items.end();
    length = std::min(2 * length, round_up(block.items().first + done, Sieve::kAlignment));
  }
  for_each_query(queries.size(), [&](size_t i, auto&) { lists[i].settle(); });
}

void Searcher::finish(std::span<Query> queries) {
  for (Query& query : queries) std::ranges::sort(query.best, kBeats);
}

}  // namespace troupe
