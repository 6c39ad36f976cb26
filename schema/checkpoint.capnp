@0xaf401f9b3692b490;
# A checkpoint's manifest. docs/checkpoints.md describes the files. Stored checkpoints must stay
# readable: add fields, but never change or remove one.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("troupe::schema");

struct Manifest {
  identity @0 :List(Trait);
  parameters @1 :List(Parameter);
  files @2 :List(ShardFile);
  lease @3 :UInt64;        # The model holds all leases below this one, and no other.
  stepLeases @4 :UInt32;   # cluster.workers at the job's first start.
  trainSeconds @5 :Float64;
  series @6 :List(MetricPoint);
  tables @7 :List(Table);
  best @8 :Best;           # Only if the job keeps its best model, and has evaluated one.
  steering @9 :Steering;
}

struct Steering {
  # runtime/checkpoint/steering.h says what these three hold.
  rateFactor @0 :Float64 = 1;
  wantsStop @1 :Bool;
  actors @2 :List(SavedActor);
}

struct SavedActor {
  name @0 :Text;
  hasStarted @1 :Bool;
  state @2 :Data;
  mailbox @3 :List(Cue);
  timers @4 :List(Timer);
  evaluationsGiven @5 :UInt64;

  struct Timer {
    nanosLeft @0 :Int64;
    tag @1 :Data;
  }
}

struct Cue {
  kind @0 :UInt8;
  from @1 :Text;
  text @2 :Data;
  point @3 :MetricPoint;   # With a batch in place of the lease.
  epoch @4 :Float64;
  holds @5 :UInt32;
}

struct Best {
  checkpoint @0 :Text;
  lease @1 :UInt64;
  digest @2 :Text;
}

struct Table {
  name @0 :Text;
  width @1 :UInt32;
  states @2 :UInt32;       # How many numbers of optimizer state follow a row's values.
  optimizer @3 :Text;
}

struct Trait {
  # Something that a job must not change when it resumes.
  name @0 :Text;
  value @1 :Text;
}

struct Parameter {
  name @0 :Text;
  shape @1 :List(Int64);
  segment @2 :UInt8;       # 0 weights, 1 vectors, 2 statistics.
  offset @3 :UInt64;       # In elements, within the segment.
}

struct ShardFile {
  name @0 :Text;
  pieces @1 :List(Piece);  # The file is these, one after another.
  updates @2 :UInt64;      # How many optimizer updates the shard has made.
  digest @3 :UInt64;       # The model's digest is the sum of these.
  rowFiles @4 :List(RowFile);  # Named after this file, with ".rows0", ".rows1" and so on.
  optimizerState @5 :Data;     # What a user's optimizers have saved: the dense one,
  tableOptimizerState @6 :Data;  # and that of the tables.
}

struct RowFile {
  pieces @0 :List(RowPiece);   # The file is these, one after another.
  checksum @1 :UInt64;
}

struct RowPiece {
  # Records: a 64-bit key, 31 bits of uses and a bit for eviction, then 32-bit floats.
  table @0 :UInt32;
  isWaiting @1 :Bool;      # For admission. Such records have no floats.
  count @2 :UInt32;
}

struct Piece {
  # Little-endian 32-bit floats.
  segment @0 :UInt8;
  plane @1 :UInt8;         # 0 the values; from 1 the optimizer's states.
  first @2 :UInt64;
  count @3 :UInt32;
  checksum @4 :UInt64;     # XXH3, 64 bits.
}

struct MetricPoint {
  lease @0 :UInt64;
  metrics @1 :List(Metric);
}

struct Metric {
  name @0 :Text;
  value @1 :Float64;
}
