#include "runtime/roles/actor_host.h"

#include <cmath>

#include "runtime/core/users_code.h"

namespace troupe {
namespace {

/// Notes what an actor does in one turn.
class Diary final : public Context {
 public:
  Diary(const std::vector<ActorSettings>& actors, uint32_t actor, NodeName node)
      : actors_(actors), actor_(actor), node_(node.text()) {}

  const std::string& name() const override { return actors_[actor_].name; }
  const std::string& node() const override { return node_; }

  void send(const std::string& actor, std::string message) override {
    const uint32_t to = std::ranges::find(actors_, actor, &ActorSettings::name) - actors_.begin();
    if (to == actors_.size()) throw RunError("the job has no actor `{}`", actor);
    note({Deed::Kind::send, to, require_modest(std::move(message), "a message")});
  }
  void set_timer(double seconds, std::string tag) override {
    if (std::isnan(seconds) || seconds < 0 || seconds > 1e9)
      throw RunError("a timer cannot be set for {} s", seconds);
    note({Deed::Kind::timer, 0, std::move(tag), seconds});
  }
  void log(std::string text) override { note({Deed::Kind::log, 0, std::move(text)}); }
  void stop() override { note({Deed::Kind::stop}); }
  void checkpoint() override { note({Deed::Kind::checkpoint}); }
  void set_rate_factor(double factor) override {
    if (std::isnan(factor) || factor < 0 || factor > 1e9)
      throw RunError("the rate cannot be multiplied by {}", factor);
    note({Deed::Kind::rate, 0, "", factor});
  }

  std::vector<Deed> deeds;

 private:
  void note(Deed deed) {
    constexpr size_t kMostBytes = size_t{8} << 20U;
    bytes_ += sizeof deed + deed.text.size();
    if (bytes_ > kMostBytes)
      throw RunError("what it does for one event is past the limit of 8 MiB");
    deeds.push_back(std::move(deed));
  }

  const std::vector<ActorSettings>& actors_;
  uint32_t actor_;
  std::string node_;
  size_t bytes_ = 0;
};

void handle(Actor& actor, Context& context, const Cue& cue) {
  switch (cue.kind) {
    case Cue::Kind::start: return actor.on_start(context);
    case Cue::Kind::evaluation: return actor.on_evaluation(context, cue.measurement);
    case Cue::Kind::progress: return actor.on_progress(context, cue.measurement);
    case Cue::Kind::message: return actor.on_message(context, cue.from, cue.text);
    case Cue::Kind::timer: return actor.on_timer(context, cue.text);
  }
}

}  // namespace

void ActorHost::offer(const Turn& turn, const Done& done) {
  const TurnName name = turn.name;
  if (name.actor >= workload_->job.actors.size()) return;
  Seat& seat = seats_[name.actor];
  if (seat.last && seat.last->name == name) return done(*seat.last);
  if (seat.is_busy || (seat.last && seat.last->name > name)) return;
  // Otherwise a recovery, or a turn on another node, has left this instance behind.
  const bool follows = seat.last &&
                       seat.last->name == TurnName{name.actor, name.generation, name.number - 1} &&
                       seat.last->state == turn.state;
  seat.is_busy = true;
  const auto work = [turn, follows, workload = workload_, node = node_, instance = seat.actor] {
    const ActorSettings& settings = workload->job.actors[turn.name.actor];
    if (!follows) *instance = settings.make();
    return call_user(fmt::format("the actor `{}`", settings.name), [&] {
      Actor& actor = **instance;
      if (!follows && turn.state) actor.restore(*turn.state);
      Diary diary(workload->job.actors, turn.name.actor, node);
      handle(actor, diary, turn.cue);
      return TurnTaken{turn.name, require_modest(actor.save(), "its state"),
                       std::move(diary.deeds)};
    });
  };
  const auto finish = [&seat, done](const TurnTaken& taken) {
    seat.is_busy = false;
    seat.last = taken;
    done(taken);
  };
  clerk_.run(work, finish, [](const std::string& error) { throw RunError("{}", error); });
}

}  // namespace troupe
