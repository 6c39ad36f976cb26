#include "runtime/net/codec.h"

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <kj/io.h>

#include <utility>

#include "runtime/checkpoint/records.h"
#include "schema/wire.capnp.h"

namespace troupe {
namespace {

using Envelope = schema::Envelope;

DType wire_of(bool is_bf16) { return is_bf16 ? DType::bf16 : DType::f32; }

void write_lease(const Lease& lease, schema::Lease::Builder out) {
  out.setTicket(lease.ticket);
  out.setIsEvaluation(lease.is_evaluation);
  out.setIndex(lease.index);
  out.setVersion(lease.version);
}

Lease read_lease(schema::Lease::Reader in) {
  return {in.getTicket(), in.getIsEvaluation(), in.getIndex(), in.getVersion()};
}

void write_outcome(const Outcome& outcome, schema::Outcome::Builder out) {
  write_lease(outcome.lease, out.initLease());
  out.setWasRefused(outcome.was_refused);
  out.setStaleness(outcome.staleness);
  out.setComputeNanos(outcome.compute.count());
  out.setSamples(outcome.tally.samples);
  out.setJudged(outcome.tally.judged);
  out.setCorrect(outcome.tally.correct);
  out.setLossSum(outcome.tally.loss_sum);
  if (const std::vector<double>& sums = outcome.tally.sums; !sums.empty())
    out.setSums(kj::arrayPtr(sums.data(), sums.size()));
}

Outcome read_outcome(schema::Outcome::Reader in) {
  return {read_lease(in.getLease()), in.getWasRefused(), in.getStaleness(),
          Duration(in.getComputeNanos()),
          Tally{in.getSamples(), in.getJudged(), in.getCorrect(), in.getLossSum(),
                read_list(in.getSums(), std::identity())}};
}

void write_span(const Span& span, schema::Span::Builder out) {
  out.setPhase(static_cast<schema::Phase>(span.phase));
  out.setStartNanos(span.start.count());
  out.setNanos(span.length.count());
}

Span read_span(schema::Span::Reader in) {
  return {checked_enum(in.getPhase(), Phase::wait), Time(in.getStartNanos()),
          Duration(in.getNanos())};
}

void write_name(const TurnName& name, schema::TurnName::Builder out) {
  out.setActor(name.actor);
  out.setGeneration(name.generation);
  out.setNumber(name.number);
}

TurnName read_name(schema::TurnName::Reader in) {
  return {in.getActor(), in.getGeneration(), in.getNumber()};
}

Turn read_turn(schema::Turn::Reader in) {
  return {read_name(in.getName()),
          in.getHasStarted() ? std::optional(to_string(in.getState())) : std::nullopt,
          read_cue(in.getCue())};
}

TurnTaken read_taken(schema::TurnTaken::Reader in) {
  const auto read_deed = [](schema::TurnTaken::Deed::Reader deed) {
    return Deed{checked_enum(deed.getKind(), Deed::Kind::rate), deed.getTo(),
                to_string(deed.getText()), deed.getNumber()};
  };
  return {read_name(in.getName()), to_string(in.getState()), read_list(in.getDeeds(), read_deed)};
}

/// Fills an envelope, and the frames that follow it.
struct Writer {
  Envelope::Builder envelope;
  Frames& frames;

  /// Empty frames at the end are left out.
  void attach(std::span<Buffer> buffers) {
    while (!buffers.empty() && buffers.back().empty()) buffers = buffers.first(buffers.size() - 1);
    frames.assign(std::move_iterator(buffers.begin()), std::move_iterator(buffers.end()));
  }

  template <class... Buffers>
  void attach(Values& values, Buffers&... more) {
    auto& [weights, vectors, statistics] = values.segments;
    std::array buffers{std::move(weights), std::move(vectors), std::move(statistics),
                       std::move(more)...};
    attach(buffers);
  }

  static void write_counts(const RowKeys& keys, auto out) {
    if (!keys.counts.empty())
      out.setKeyCounts(kj::arrayPtr(keys.counts.data(), keys.counts.size()));
  }

  void operator()(const End& /*end*/) { envelope.setEnd(); }

  void operator()(const Failure& failure) {
    auto out = envelope.initFailure();
    out.setMessage(failure.message);
    out.setIsBadInput(failure.is_bad_input);
  }

  void operator()(const WorkerStatus& status) {
    auto out = envelope.initWorkerStatus();
    out.setIndex(status.index);
    out.setSequence(status.sequence);
    out.setDevice(status.device);
    write_list(status.outcomes, out.initOutcomes(status.outcomes.size()), write_outcome);
    write_list(status.spans, out.initSpans(status.spans.size()), write_span);
    Frames details;
    for (const Outcome& outcome : status.outcomes) details.push_back(outcome.tally.detail);
    attach(details);
  }

  void operator()(const WorkerOrders& orders) {
    auto out = envelope.initWorkerOrders();
    out.setSequence(orders.sequence);
    auto shards = out.initShards(orders.shards.size());
    for (unsigned i = 0; i < shards.size(); ++i) shards.set(i, orders.shards[i]);
    write_list(orders.leases, out.initLeases(orders.leases.size()), write_lease);
  }

  void operator()(const ShardStatus& status) {
    auto out = envelope.initShardStatus();
    out.setIndex(status.index);
    out.setDamage(status.damage);
    out.setCutTaken(status.cut_taken);
    out.setCutWritten(status.cut_written);
    write_shard_file(status.file, out.initFile());
    out.setWriteError(status.write_error);
    out.setIsCongested(status.is_congested);
    out.setIsOverBudget(status.is_over_budget);
  }

  void operator()(const ShardOrders& orders) {
    auto out = envelope.initShardOrders();
    out.setCheckpoint(orders.checkpoint);
    out.setStepLeases(orders.step_leases);
    out.setCut(orders.cut.id);
    out.setCutLease(orders.cut.lease);
    out.setPin(orders.cut.pin);
    out.setSave(orders.cut.save);
    out.setEvaluatedCut(orders.evaluated_cut);
    out.setRateFactor(orders.cut.rate_factor);
  }

  void operator()(const Turn& turn) {
    auto out = envelope.initTurn();
    write_name(turn.name, out.initName());
    out.setHasStarted(turn.state.has_value());
    if (turn.state) out.setState(to_data(*turn.state));
    write_cue(turn.cue, out.initCue());
  }

  void operator()(const TurnTaken& taken) {
    auto out = envelope.initTurnTaken();
    write_name(taken.name, out.initName());
    out.setState(to_data(taken.state));
    write_list(taken.deeds, out.initDeeds(taken.deeds.size()), [](const Deed& deed, auto to) {
      to.setKind(std::to_underlying(deed.kind));
      to.setTo(deed.to);
      to.setText(to_data(deed.text));
      to.setNumber(deed.number);
    });
  }

  void operator()(Pull& pull) {
    auto out = envelope.initPull();
    out.setRequest(pull.request);
    out.setIsBf16(pull.wire == DType::bf16);
    out.setWanted(static_cast<schema::Wanted>(pull.wanted));
    out.setVersion(pull.version);
    write_counts(pull.keys, out);
    attach({&pull.keys.keys, 1});
  }

  void operator()(Push& push) {
    auto out = envelope.initPush();
    out.setRequest(push.request);
    out.setIsBf16(push.gradient.wire == DType::bf16);
    out.setLease(push.lease);
    out.setReadVersion(push.read_version);
    out.setSamples(push.samples);
    out.setClipFactor(push.clip_factor);
    write_counts(push.rows.keys, out);
    attach(push.gradient, push.rows.keys.keys, push.rows.uses, push.rows.values);
  }

  void operator()(Reply& reply) {
    auto out = envelope.initReply();
    out.setRequest(reply.request);
    out.setIsBf16(reply.values.wire == DType::bf16);
    out.setShard(reply.shard);
    out.setWasRefused(reply.was_refused);
    out.setStaleness(reply.staleness);
    out.setVersion(reply.version);
    out.setLowWater(reply.low_water);
    attach(reply.values, reply.rows);
  }
};

/// Hands out a packet's frames in turn, and then empty ones.
class Attached {
 public:
  explicit Attached(Frames& frames) : frames_(frames) {}

  Buffer next() { return next_ < frames_.size() ? std::move(frames_[next_++]) : Buffer(); }
  Values values(bool is_bf16) {
    Values values{wire_of(is_bf16)};
    for (Buffer& segment : values.segments) segment = next();
    return values;
  }
  RowKeys keys(capnp::List<uint32_t>::Reader counts) {
    return {read_list(counts, std::identity()), next()};
  }

 private:
  Frames& frames_;
  size_t next_ = 0;
};

WorkerStatus read_status(schema::WorkerStatus::Reader in, Attached& frames) {
  WorkerStatus status{in.getIndex(), in.getSequence(), to_string(in.getDevice()),
                      read_list(in.getOutcomes(), read_outcome),
                      read_list(in.getSpans(), read_span)};
  for (Outcome& outcome : status.outcomes) outcome.tally.detail = frames.next();
  return status;
}

Body read_body(Envelope::Reader envelope, Attached frames) {
  switch (envelope.which()) {
    case Envelope::END: return End{};
    case Envelope::FAILURE: {
      const auto in = envelope.getFailure();
      return Failure{to_string(in.getMessage()), in.getIsBadInput()};
    }
    case Envelope::WORKER_STATUS: return read_status(envelope.getWorkerStatus(), frames);
    case Envelope::WORKER_ORDERS: {
      const auto in = envelope.getWorkerOrders();
      return WorkerOrders{in.getSequence(),
                          read_list(in.getShards(), [](auto text) { return to_string(text); }),
                          read_list(in.getLeases(), read_lease)};
    }
    case Envelope::SHARD_STATUS: {
      const auto in = envelope.getShardStatus();
      return ShardStatus{
          in.getIndex(),       to_string(in.getDamage()),     in.getCutTaken(),
          in.getCutWritten(),  read_shard_file(in.getFile()), to_string(in.getWriteError()),
          in.getIsCongested(), in.getIsOverBudget()};
    }
    case Envelope::SHARD_ORDERS: {
      const auto in = envelope.getShardOrders();
      return ShardOrders{
          to_string(in.getCheckpoint()),
          in.getStepLeases(),
          {in.getCut(), in.getCutLease(), in.getPin(), in.getSave(), in.getRateFactor()},
          in.getEvaluatedCut()};
    }
    case Envelope::TURN: return read_turn(envelope.getTurn());
    case Envelope::TURN_TAKEN: return read_taken(envelope.getTurnTaken());
    case Envelope::PULL: {
      const auto in = envelope.getPull();
      return Pull{in.getRequest(), wire_of(in.getIsBf16()),
                  checked_enum(in.getWanted(), Pull::Wanted::pinned), in.getVersion(),
                  frames.keys(in.getKeyCounts())};
    }
    case Envelope::PUSH: {
      const auto in = envelope.getPush();
      return Push{in.getRequest(),
                  in.getLease(),
                  in.getReadVersion(),
                  in.getSamples(),
                  in.getClipFactor(),
                  frames.values(in.getIsBf16()),
                  RowGradient{frames.keys(in.getKeyCounts()), frames.next(), frames.next()}};
    }
    case Envelope::REPLY: {
      const auto in = envelope.getReply();
      return Reply{in.getRequest(),
                   in.getShard(),
                   in.getWasRefused(),
                   in.getStaleness(),
                   in.getVersion(),
                   in.getLowWater(),
                   frames.values(in.getIsBf16()),
                   frames.next()};
    }
  }
  throw std::out_of_range("message kind");
}

}  // namespace

Packet encode(const Address& from, uint32_t generation, Body body) {
  // Most headers fit here, which saves an allocation.
  std::array<uint64_t, 64> scratch{};
  capnp::MallocMessageBuilder message(
      {reinterpret_cast<capnp::word*>(scratch.data()), scratch.size()});
  auto envelope = message.initRoot<Envelope>();
  envelope.setFrom(from);
  envelope.setGeneration(generation);
  Packet packet;
  std::visit(Writer{envelope, packet.frames}, body);

  packet.header.resize(capnp::computeSerializedSizeInWords(message));
  kj::ArrayOutputStream stream(kj::arrayPtr(packet.header.data(), packet.header.size()).asBytes());
  capnp::writeMessage(stream, message);
  return packet;
}

std::optional<Message> decode(Packet& packet) {
  // Cap'n Proto checks each field only when it is read.
  try {
    capnp::ReaderOptions options;
    options.traversalLimitInWords = 2 * packet.header.size();
    capnp::FlatArrayMessageReader message(
        {reinterpret_cast<const capnp::word*>(packet.header.data()), packet.header.size()},
        options);
    const auto envelope = message.getRoot<Envelope>();
    if (!envelope.hasFrom()) return {};
    return Message{to_string(envelope.getFrom()), envelope.getGeneration(),
                   read_body(envelope, Attached(packet.frames))};
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace troupe
