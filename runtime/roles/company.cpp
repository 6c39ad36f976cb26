#include "runtime/roles/company.h"

#include "runtime/roles/cluster_node.h"

namespace troupe {
namespace {

/// Actors that answer each other for ever must not hold training up for ever.
constexpr uint32_t kLongestHeldChain = 16;
constexpr Duration kRepeatAfter = std::chrono::milliseconds(250);
constexpr size_t kMostMailboxBytes = size_t{16} << 20U;
constexpr size_t kMostTimers = 1024;
constexpr uint64_t kProgressCues = 100;

size_t bytes_of(const Cue& cue) { return sizeof cue + cue.text.size(); }

}  // namespace

Company::Company(const Workload& workload, const Steering& saved, const Series& series)
    : workload_(&workload),
      steering_{saved.rate_factor, saved.wants_stop},
      turns_(workload.job.actors.size()) {
  for (const ActorSettings& settings : workload.job.actors) {
    const size_t index = steering_.actors.size();
    const auto known = std::ranges::find(saved.actors, settings.name, &SavedActor::name);
    const bool is_new = known == saved.actors.end();
    const SavedActor& actor = steering_.actors.emplace_back(
        is_new ? SavedActor{.name = settings.name, .evaluations_given = series.size()} : *known);
    for (const Cue& cue : actor.mailbox) turns_[index].mailbox_bytes += bytes_of(cue);
    if (is_new) post(index, Cue{.holds = kLongestHeldChain});
    while (actor.evaluations_given < series.size()) post(index, series[actor.evaluations_given]);
  }
  // Taking its actors away undoes their steering.
  if (steering_.actors.empty()) steering_ = {};
}

void Company::post(size_t actor, Cue cue) {
  turns_[actor].mailbox_bytes += bytes_of(cue);
  if (turns_[actor].mailbox_bytes > kMostMailboxBytes)
    throw RunError("the mailbox of the actor `{}` is past the limit of 16 MiB",
                   steering_.actors[actor].name);
  steering_.actors[actor].mailbox.push_back(std::move(cue));
}

void Company::post(size_t actor, const MetricPoint& point) {
  const Plan& plan = workload_->plan;
  ++steering_.actors[actor].evaluations_given;
  post(actor, Cue{.kind = Cue::Kind::evaluation,
                  .measurement = Measurement{plan.batches_before(point.lease),
                                             plan.epochs_before(point.lease), point.metrics},
                  .holds = kLongestHeldChain});
}

void Company::announce(const MetricPoint& point) {
  for (size_t actor = 0; actor < turns_.size(); ++actor) post(actor, point);
}

void Company::count(const Tally& tally, uint64_t applied) {
  since_progress_.samples += tally.samples;
  since_progress_.loss_sum += tally.loss_sum;
  const Plan& plan = workload_->plan;
  if (turns_.empty() || (applied - progress_at_) * kProgressCues < plan.leases()) return;
  progress_at_ = applied;
  const Tally total = std::exchange(since_progress_, {});
  for (size_t actor = 0; actor < turns_.size(); ++actor) {
    post(actor, Cue{.kind = Cue::Kind::progress,
                    .measurement = Measurement{plan.batches_before(applied),
                                               plan.epochs_before(applied),
                                               {{"loss", total.loss_sum / total.samples}}}});
  }
}

void Company::tick() {
  for (size_t actor = 0; actor < turns_.size(); ++actor) {
    if (auto& waited = turns_[actor].unanswered_for) *waited += kTick;
    std::vector<Timer>& timers = steering_.actors[actor].timers;
    for (Timer& timer : timers) timer.left -= kTick;
    for (; !timers.empty() && timers[0].left <= Duration(); timers.erase(timers.begin()))
      post(actor, Cue{.kind = Cue::Kind::timer, .text = timers[0].tag});
  }
}

std::vector<Turn> Company::take_due_turns(uint32_t generation) {
  std::vector<Turn> due;
  for (uint32_t index = 0; index < turns_.size(); ++index) {
    const SavedActor& actor = steering_.actors[index];
    Turns& turns = turns_[index];
    if (actor.mailbox.empty() || turns.unanswered_for.value_or(kRepeatAfter) < kRepeatAfter)
      continue;
    turns.unanswered_for = Duration();
    due.push_back({{index, generation, turns.taken}, actor.state, actor.mailbox.front()});
  }
  return due;
}

std::vector<std::string> Company::settle(const TurnTaken& taken) {
  const size_t index = taken.name.actor;
  if (index >= turns_.size() || taken.name.number != turns_[index].taken ||
      !turns_[index].unanswered_for)
    return {};
  SavedActor& actor = steering_.actors[index];
  const uint32_t holds = actor.mailbox.front().holds;
  turns_[index] = {
      taken.name.number + 1, {}, turns_[index].mailbox_bytes - bytes_of(actor.mailbox.front())};
  actor.mailbox.pop_front();
  actor.state = taken.state;
  std::vector<std::string> lines;
  for (const Deed& deed : taken.deeds) {
    if (deed.kind == Deed::Kind::log) lines.push_back(actor.name + ": " + deed.text);
    perform(index, deed, holds > 0 ? holds - 1 : 0);
  }
  return lines;
}

void Company::perform(size_t actor, const Deed& deed, uint32_t holds) {
  SavedActor& doer = steering_.actors[actor];
  if (deed.kind == Deed::Kind::stop) steering_.wants_stop = true;
  if (deed.kind == Deed::Kind::checkpoint) wants_save = true;
  if (deed.kind == Deed::Kind::rate) steering_.rate_factor = deed.number;
  if (deed.kind == Deed::Kind::send && deed.to < turns_.size())
    post(deed.to, Cue{Cue::Kind::message, doer.name, deed.text, {}, holds});
  if (deed.kind != Deed::Kind::timer) return;
  if (doer.timers.size() == kMostTimers)
    throw RunError("the actor `{}` is past the limit of {} timers", doer.name, kMostTimers);
  const Timer timer{from_seconds(deed.number), deed.text};
  doer.timers.insert(std::ranges::upper_bound(doer.timers, timer.left, {}, &Timer::left), timer);
}

std::string Company::awaited() const {
  for (const SavedActor& actor : steering_.actors) {
    if (std::ranges::any_of(actor.mailbox, [](const Cue& cue) { return cue.holds > 0; }))
      return actor.name;
  }
  return {};
}

}  // namespace troupe
