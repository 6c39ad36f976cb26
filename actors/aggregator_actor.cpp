#include "actors/cast.h"

namespace troupe {
namespace {

class AggregatorActor final : public HelperActor {
 public:
  using HelperActor::HelperActor;

  caf::behavior make_behavior() override {
    return {[this](const Parcel<News>& news) {
      try {
        if (auto evaluated = aggregator_.take(news.open()))
          caf::anon_send(node_, parcel(std::move(*evaluated)));
      } catch (...) {
        caf::anon_send(node_, parcel(rethrow_on_node()));
      }
    }};
  }

  /// It exits after the coordinator, whose last news is the result.
  void on_exit() override {
    script_->casting.on_result(
        aggregator_.result().value_or(JobResult{Failure{"the coordinator died"}}));
    HelperActor::on_exit();
  }

 private:
  Aggregator aggregator_{script_->casting.surroundings.workload, script_->casting.observers};
};

}  // namespace

/// Observers may block, on a terminal that is paused for one.
caf::actor spawn_aggregator(caf::actor_system& system, const SharedScript& script,
                            const caf::actor& node) {
  return spawn_on_own_thread<AggregatorActor>(system, script, node);
}

}  // namespace troupe
