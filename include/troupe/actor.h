#pragma once

#include <cstdint>
#include <map>
#include <string>

#pragma GCC visibility push(default)

namespace troupe {

/// The model as it was after `batch` batches.
struct Measurement {
  uint64_t batch = 0;
  double epoch = 0;
  std::map<std::string, double> metrics;
};

/// What an actor can do. All of it happens once its handler has returned, and exactly once in the
/// history that the job keeps.
class Context {
 public:
  virtual ~Context() = default;

  virtual const std::string& name() const = 0;
  /// Where the handler runs, as "worker 1".
  virtual const std::string& node() const = 0;

  /// Messages from one actor to another keep their order.
  virtual void send(const std::string& actor, std::string message) = 0;
  /// It rings once, within about 50 ms of its time. A simulation's timers keep virtual time.
  virtual void set_timer(double seconds, std::string tag = "") = 0;
  virtual void log(std::string text) = 0;

  /// These three take effect on all shards at one batch: the first that is not yet given out.
  /// `stop` ends the job as a success, with a last evaluation and checkpoint.
  virtual void stop() = 0;
  virtual void checkpoint() = 0;
  /// From then on, the scheduled learning rates are multiplied by this.
  virtual void set_rate_factor(double factor) = 0;
};

/// Takes part in a job, one event at a time, on a thread that does no training. Its state is what
/// `save` returns after each event: that is checkpointed, and follows the actor to a new process.
/// After a recovery, the events since the checkpoint come again.
class Actor {
 public:
  virtual ~Actor() = default;

  virtual void on_start(Context& /*context*/) {}
  /// Training waits for this, and for the messages that it sets off, so steering from here takes
  /// effect at the very batch that was evaluated.
  virtual void on_evaluation(Context& /*context*/, const Measurement& /*evaluation*/) {}
  /// The mean training `loss` since the last call, for about each hundredth of the job.
  virtual void on_progress(Context& /*context*/, const Measurement& /*progress*/) {}
  virtual void on_message(Context& /*context*/, const std::string& /*from*/,
                          const std::string& /*message*/) {}
  virtual void on_timer(Context& /*context*/, const std::string& /*tag*/) {}

  /// At most 1 MiB.
  virtual std::string save() const { return {}; }
  /// Called on a new actor, in place of `on_start`.
  virtual void restore(const std::string& /*saved*/) {}
};

}  // namespace troupe

#pragma GCC visibility pop
