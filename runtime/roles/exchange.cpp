#include "runtime/roles/exchange.h"

namespace troupe {
namespace {

constexpr Duration kLeastWait = std::chrono::milliseconds(250);
constexpr size_t kMaxRetryDoublings = 4;

}  // namespace

Exchange::Exchange(uint32_t id, size_t shards, Ask ask, Time now)
    : id_(id), ask_(std::move(ask)), shares_(shards), answered_(shards), missing_(shards) {
  ask_missing(now);
}

void Exchange::ask_missing(Time now) {
  const uint64_t request = tries_.size() << 32U | id_;
  tries_.push_back(now);
  for (size_t shard = 0; shard < answered_.size(); ++shard) {
    if (!answered_[shard]) ask_(shard, request);
  }
}

bool Exchange::take(Reply& reply) {
  const size_t attempt = reply.request >> 32U;
  if (static_cast<uint32_t>(reply.request) != id_ || attempt >= tries_.size()) return false;
  if (reply.shard >= answered_.size() || answered_[reply.shard]) return false;
  answered_[reply.shard] = true;
  answered_try_ = tries_[attempt];
  shares_[reply.shard] = {std::move(reply.values), reply.version, reply.low_water,
                          std::move(reply.rows)};
  was_refused_ |= reply.was_refused;
  staleness_ = std::max(staleness_, reply.staleness);
  return --missing_ == 0;
}

void Exchange::repeat_if_late(Time now, Duration usual) {
  // Backing off keeps a shard that is merely slow from being buried.
  const int backoff = 1 << std::min(tries_.size() - 1, kMaxRetryDoublings);
  if (now - tries_.back() >= std::max(kLeastWait, 4 * usual) * backoff) ask_missing(now);
}

}  // namespace troupe
