#include <utility>

#include "runtime/checkpoint/records.h"

namespace troupe {
namespace {

void write_actor(const SavedActor& actor, schema::SavedActor::Builder out) {
  out.setName(actor.name);
  out.setHasStarted(actor.state.has_value());
  if (actor.state) out.setState(to_data(*actor.state));
  out.setEvaluationsGiven(actor.evaluations_given);
  write_list(actor.mailbox, out.initMailbox(actor.mailbox.size()), write_cue);
  write_list(actor.timers, out.initTimers(actor.timers.size()), [](const Timer& timer, auto to) {
    to.setNanosLeft(timer.left.count());
    to.setTag(to_data(timer.tag));
  });
}

SavedActor read_actor(schema::SavedActor::Reader in) {
  SavedActor actor{.name = to_string(in.getName()), .evaluations_given = in.getEvaluationsGiven()};
  if (in.getHasStarted()) actor.state = to_string(in.getState());
  for (const auto cue : in.getMailbox()) actor.mailbox.push_back(read_cue(cue));
  for (const auto timer : in.getTimers())
    actor.timers.push_back(
        {Duration(std::max<int64_t>(timer.getNanosLeft(), 0)), to_string(timer.getTag())});
  return actor;
}

}  // namespace

void write_cue(const Cue& cue, schema::Cue::Builder out) {
  out.setKind(std::to_underlying(cue.kind));
  out.setFrom(cue.from);
  out.setText(to_data(cue.text));
  out.setEpoch(cue.measurement.epoch);
  write_point({cue.measurement.batch, cue.measurement.metrics}, out.initPoint());
  out.setHolds(cue.holds);
}

Cue read_cue(schema::Cue::Reader in) {
  MetricPoint point = read_point(in.getPoint());
  return {checked_enum(in.getKind(), Cue::Kind::timer), to_string(in.getFrom()),
          to_string(in.getText()),
          Measurement{point.lease, in.getEpoch(), std::move(point.metrics)}, in.getHolds()};
}

void write_steering(const Steering& steering, schema::Steering::Builder out) {
  out.setRateFactor(steering.rate_factor);
  out.setWantsStop(steering.wants_stop);
  write_list(steering.actors, out.initActors(steering.actors.size()), write_actor);
}

Steering read_steering(schema::Steering::Reader in) {
  return {in.getRateFactor(), in.getWantsStop(), read_list(in.getActors(), read_actor)};
}

}  // namespace troupe
