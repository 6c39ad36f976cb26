#pragma once

#include <optional>
#include <variant>

#include "runtime/checkpoint/manifest.h"
#include "runtime/core/clock.h"
#include "runtime/core/failure.h"
#include "runtime/net/endpoint.h"

// Any message may be lost or repeated. Statuses and orders therefore carry a node's whole state,
// not changes to it, and are sent again with each heartbeat.
namespace troupe {

struct Lease {
  uint64_t ticket = 0;  ///< Tells this grant from others of the same work.
  bool is_evaluation = false;
  uint64_t index = 0;  ///< Of the group of batches, or of the evaluation's unit.
  /// The parameters must hold all leases below this; for `sync` and evaluations, no others.
  uint64_t version = 0;
};

struct Outcome {
  Lease lease;
  bool was_refused = false;
  uint32_t staleness = 0;
  Duration compute{};
  Tally tally;
};

/// What a worker's device does, or waits for.
enum class Phase : uint8_t { read, pull, compute, push, evaluate, wait };
inline constexpr std::array kPhaseNames{"read", "pull", "compute", "push", "evaluate", "wait"};

struct Span {
  Phase phase = Phase::wait;
  Time start{};
  Duration length{};
};

struct WorkerStatus {
  uint32_t index = 0;
  uint64_t sequence = 0;
  std::string device;             ///< Empty until the device is ready.
  std::vector<Outcome> outcomes;  ///< Of finished leases that its orders still list.
  std::vector<Span> spans;        ///< Since the last status.
};

struct WorkerOrders {
  uint64_t sequence = 0;
  std::vector<Address> shards;  ///< Only for a worker that has not yet joined this generation.
  std::vector<Lease> leases;    ///< All that it should hold, the most urgent first.
};

/// Its generation is the one that the shard has loaded, or has found `damage` in.
struct ShardStatus {
  uint32_t index = 0;
  std::string damage;
  uint32_t cut_taken = 0;
  uint32_t cut_written = 0;  ///< Which gave either `file` or `write_error`.
  ShardFile file;
  std::string write_error;
  bool is_congested = false;  ///< It keeps many old rows for a save or an evaluation.
  bool is_over_budget = false;
};

/// The moment when all leases below `lease` are applied, and no other has been given out.
struct Cut {
  uint32_t id = 0;  ///< From 1 in each generation.
  uint64_t lease = 0;
  bool pin = false;  ///< Keep these values for an evaluation.
  bool save = false;
  double rate_factor = 1;  ///< For the leases from this cut on.
};

struct ShardOrders {
  std::string checkpoint;  ///< What this generation starts from; empty for the first values.
  uint32_t step_leases = 1;
  Cut cut;
  uint32_t evaluated_cut = 0;  ///< What was pinned up to this cut is no longer needed.
};

struct Pull {
  enum class Wanted : uint8_t { latest, step, pinned };

  uint64_t request = 0;
  DType wire = DType::f32;
  Wanted wanted = Wanted::latest;
  uint64_t version = 0;
  RowKeys keys;  ///< If it has counts, their rows are wanted, and not the dense values.
};

struct Push {
  uint64_t request = 0;
  uint64_t lease = 0;
  uint64_t read_version = 0;
  uint32_t samples = 0;
  float clip_factor = 1;
  Values gradient;
  RowGradient rows;
};

struct Reply {
  uint64_t request = 0;
  uint32_t shard = 0;
  bool was_refused = false;
  uint32_t staleness = 0;
  uint64_t version = 0;    ///< How many leases the values hold.
  uint64_t low_water = 0;  ///< The shard has accepted all leases below this.
  Values values;           ///< Empty in answer to a `sync` push.
  Buffer rows;
};

struct TurnName {
  uint32_t actor = 0;  ///< Its place in the job's list.
  uint32_t generation = 0;
  uint64_t number = 0;

  auto operator<=>(const TurnName&) const = default;
};

/// Has a user's actor, in this state, handle one event.
struct Turn {
  TurnName name;
  std::optional<std::string> state;
  Cue cue;
};

/// One call of an actor's Context.
struct Deed {
  enum class Kind : uint8_t { send, timer, log, stop, checkpoint, rate };

  Kind kind = Kind::log;
  uint32_t to = 0;
  std::string text;
  double number = 0;
};

struct TurnTaken {
  TurnName name;
  std::string state;
  std::vector<Deed> deeds;
};

/// The job is over.
struct End {};

using Body = std::variant<End, Failure, WorkerStatus, WorkerOrders, ShardStatus, ShardOrders, Pull,
                          Push, Reply, Turn, TurnTaken>;

struct Message {
  Address from;
  uint32_t generation = 0;
  Body body;
};

}  // namespace troupe
