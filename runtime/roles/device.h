#pragma once

#include <memory>
#include <string>
#include <variant>

#include "runtime/core/clock.h"
#include "runtime/eval/metrics.h"
#include "runtime/params/parameter_store.h"
#include "runtime/tables/table.h"

namespace troupe {

/// One shard's parameters as a worker last saw them.
struct Share {
  Values values;
  uint64_t version = 0;
  uint64_t low_water = 0;
  Buffer rows;  ///< In place of the values, if rows were asked for.
};

/// The whole model: one share for each shard.
using Shares = std::shared_ptr<const std::vector<Share>>;

struct DeviceInfo {
  std::string description;
  DType wire = DType::f32;  ///< How it wants weights for training. Scoring takes f32.
};

struct Trained {
  Gradient gradient;  ///< For the whole model, and finite.
  double loss_sum = 0;
  Duration reading{};             ///< The part of the time that went into preparing batches.
  std::vector<RowGradient> rows;  ///< By shard, if the model has tables.
};

/// How far a device has come with a lease. The worker keeps it for as long as it holds the lease.
struct Memo {
  virtual ~Memo() = default;
};

/// The rows that a lease needs before its work can go on.
struct RowRequest {
  std::vector<RowKeys> keys;  ///< By shard. Empty if it needs only the dense parameters.
  std::shared_ptr<Memo> memo;
  /// After this, the work goes on with neither rows nor parameters.
  std::optional<Duration> deadline;
};

struct DeviceTask {
  enum class Kind : uint8_t { prepare, read, compute };

  Kind kind = Kind::prepare;
  bool is_evaluation = false;
  uint64_t index = 0;  ///< Of the lease, or of the evaluation's unit.
  Shares shares;
  Shares rows;  ///< These two answer the lease's last RowRequest.
  std::shared_ptr<Memo> memo;
};

using Learnt = std::variant<Trained, RowRequest>;
using Scored = std::variant<Tally, RowRequest>;
using DeviceResult = std::variant<DeviceInfo, Trained, Tally, RowRequest>;

/// Does a worker's arithmetic. It is made and used on one device actor.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceInfo info() const = 0;
  /// Begins each lease of a model with tables. It gets no parameters.
  virtual RowRequest read(const DeviceTask& /*task*/) { return {}; }
  /// The result depends only on the task. Throws RunError, naming the batch, if its gradient is not
  /// finite.
  virtual Learnt train(const DeviceTask& task) = 0;
  /// After a RowRequest, either of these two is called again, with those rows.
  virtual Scored score(const DeviceTask& task) = 0;
};

}  // namespace troupe
