@0x8824f9ee0d3bdc63;
# The header of every message. Tensors follow it as raw frames. runtime/net/messages.h says what
# the fields mean.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("troupe::schema");

using import "checkpoint.capnp".Cue;
using import "checkpoint.capnp".ShardFile;

struct Envelope {
  from @0 :Text;
  generation @1 :UInt32;
  union {
    end @2 :Void;
    failure @3 :Failure;
    workerStatus @4 :WorkerStatus;
    workerOrders @5 :WorkerOrders;
    shardStatus @6 :ShardStatus;
    shardOrders @7 :ShardOrders;
    pull @8 :Pull;
    push @9 :Push;
    reply @10 :Reply;
    turn @11 :Turn;
    turnTaken @12 :TurnTaken;
  }
}

struct Failure {
  message @0 :Text;
  isBadInput @1 :Bool;
}

struct Lease {
  ticket @0 :UInt64;
  isEvaluation @1 :Bool;
  index @2 :UInt64;
  version @3 :UInt64;
}

struct Outcome {
  lease @0 :Lease;
  wasRefused @1 :Bool;
  staleness @2 :UInt32;
  computeNanos @3 :Int64;
  samples @4 :UInt64;
  judged @5 :UInt64;
  correct @6 :UInt64;
  lossSum @7 :Float64;
  sums @8 :List(Float64);  # The detail is a frame, one for each outcome.
}

enum Phase {
  read @0;
  pull @1;
  compute @2;
  push @3;
  evaluate @4;
  wait @5;
}

struct Span {
  phase @0 :Phase;
  startNanos @1 :Int64;
  nanos @2 :Int64;
}

struct WorkerStatus {
  index @0 :UInt32;
  sequence @1 :UInt64;
  device @2 :Text;
  outcomes @3 :List(Outcome);
  spans @4 :List(Span);
}

struct WorkerOrders {
  sequence @0 :UInt64;
  shards @1 :List(Text);
  leases @2 :List(Lease);
}

struct ShardStatus {
  index @0 :UInt32;
  damage @1 :Text;
  cutTaken @2 :UInt32;
  cutWritten @3 :UInt32;
  file @4 :ShardFile;
  writeError @5 :Text;
  isCongested @6 :Bool;
  isOverBudget @7 :Bool;
}

struct ShardOrders {
  checkpoint @0 :Text;
  stepLeases @1 :UInt32;
  cut @2 :UInt32;
  cutLease @3 :UInt64;
  pin @4 :Bool;
  save @5 :Bool;
  evaluatedCut @6 :UInt32;
  rateFactor @7 :Float64 = 1;
}

struct TurnName {
  actor @0 :UInt32;
  generation @1 :UInt32;
  number @2 :UInt64;
}

struct Turn {
  name @0 :TurnName;
  hasStarted @1 :Bool;
  state @2 :Data;
  cue @3 :Cue;
}

struct TurnTaken {
  name @0 :TurnName;
  state @1 :Data;
  deeds @2 :List(Deed);

  struct Deed {
    kind @0 :UInt8;
    to @1 :UInt32;
    text @2 :Data;
    number @3 :Float64;
  }
}

enum Wanted {
  latest @0;
  step @1;
  pinned @2;
}

struct Pull {
  request @0 :UInt64;
  isBf16 @1 :Bool;
  wanted @2 :Wanted;
  version @3 :UInt64;
  keyCounts @4 :List(UInt32);
}

struct Push {
  request @0 :UInt64;
  isBf16 @1 :Bool;
  lease @2 :UInt64;
  readVersion @3 :UInt64;
  samples @4 :UInt32;
  clipFactor @5 :Float32;
  keyCounts @6 :List(UInt32);
}

struct Reply {
  request @0 :UInt64;
  isBf16 @1 :Bool;
  shard @2 :UInt32;
  wasRefused @3 :Bool;
  staleness @4 :UInt32;
  version @5 :UInt64;
  lowWater @6 :UInt64;
}
