#pragma once

#include <functional>

#include "runtime/net/messages.h"
#include "runtime/roles/device.h"

namespace troupe {

/// One request to every shard, sent again to those that have not answered in time.
class Exchange {
 public:
  /// Sends a shard the request, under a number that its reply repeats.
  using Ask = std::function<void(size_t shard, uint64_t request)>;

  /// `id` differs from that of the worker's other exchanges.
  Exchange(uint32_t id, size_t shards, Ask ask, Time now);

  /// Returns true if this reply is the one that completes the exchange.
  bool take(Reply& reply);
  /// `usual` is how long shards have been taking to answer.
  void repeat_if_late(Time now, Duration usual);

  /// When the request was sent that the last reply answered. Counting from the first try instead
  /// would let each loss lengthen the next wait.
  Time answered_try() const { return answered_try_; }
  bool was_refused() const { return was_refused_; }
  uint32_t staleness() const { return staleness_; }
  Shares take_shares() { return std::make_shared<const std::vector<Share>>(std::move(shares_)); }

 private:
  void ask_missing(Time now);

  uint32_t id_;
  Ask ask_;
  std::vector<Share> shares_;
  std::vector<bool> answered_;
  size_t missing_;
  std::vector<Time> tries_;
  Time answered_try_{};
  bool was_refused_ = false;
  uint32_t staleness_ = 0;
};

}  // namespace troupe
