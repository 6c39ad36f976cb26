#pragma once

#include "runtime/checkpoint/catalogue.h"
#include "runtime/report/observer.h"
#include "runtime/report/run_folder.h"
#include "runtime/report/tensorboard/event_file.h"

namespace troupe {

/// Writes what happens in a job to metrics.jsonl and to a TensorBoard event file, as it happens.
/// A file error costs only the record.
class Recorder final : public Observer {
 public:
  /// `counts_guesses` says that the detail of tallies is Guess.
  Recorder(const Job& job, const Plan& plan, const RunFolder& folder, bool counts_guesses,
           Warn warn);

  void on_generation(const Generation& generation) override;
  void on_work(const WorkReport& report) override;
  void on_advance(uint64_t applied_leases, Time now) override;
  void on_evaluation_opened(uint64_t lease) override;
  void on_unit(const Tally& tally) override;
  void on_evaluation(double epochs_done, const Metrics& metrics) override;
  void on_notice(const Notice& notice) override;
  /// Writes the training that is not yet recorded.
  void finish();

 private:
  /// The training since the last point.
  struct Stretch {
    uint64_t from_lease = 0;
    Time from{};
    double loss_sum = 0;
    double staleness_sum = 0;
    uint64_t pushes = 0;
    std::map<uint32_t, uint64_t> samples;  ///< By worker.
  };

  template <class Fields>
  void write(const char* kind, uint64_t lease, const Fields& fields);
  void guard(const std::function<void()>& write);
  double wall_time() const;

  Plan plan_;
  bool counts_guesses_;
  Warn warn_;
  std::optional<File> lines_;
  std::optional<EventWriter> events_;
  double opened_at_;
  std::optional<Time> origin_;  ///< The job's time then. A simulation's runs at its own pace.
  Time now_{};
  uint64_t applied_leases_ = 0;
  Stretch stretch_;
  uint64_t evaluated_lease_ = 0;
  std::map<Guess, uint64_t> confusion_;
};

}  // namespace troupe
