#pragma once

#include <memory>

#include "runtime/report/observer.h"
#include "runtime/report/result.h"

namespace spdlog {
class logger;
}

namespace troupe {

/// Tells people about a job on standard error: in log lines, under which a terminal gets a bar.
class Console final : public Observer {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override { clear_bar(); }

  void info(const std::string& text);
  void warn(const std::string& text);
  auto warner() {
    return [this](const std::string& text) { warn(text); };
  }

  void on_reading(double share) override;
  void on_evaluation_opened(uint64_t /*lease*/) override { partial_due_.reset(); }
  void on_partial_evaluation(const Evaluation& so_far, Time now) override;
  void on_progress(const Progress& progress) override;
  void on_evaluation(double epochs_done, const Metrics& metrics) override;
  void on_notice(const Notice& notice) override;

  /// The metrics, checks and where the time went, on standard output.
  void show_result(const JobResult& result);

 private:
  void clear_bar();
  void show(double share, const std::string& text);
  /// Whether it is time to show something again. `due` is first set a while after `now`.
  bool is_due(std::optional<Time>& due, Time now, Duration first_wait) const;

  std::shared_ptr<spdlog::logger> log_;
  bool is_terminal_;
  bool has_bar_ = false;
  std::optional<Time> reading_due_;
  std::optional<Time> progress_due_;
  std::optional<Time> partial_due_;
};

/// On standard output.
void show_verdicts(const std::vector<Verdict>& verdicts);

std::string to_string(const Progress& progress);
/// As "accuracy 0.9931, loss 0.0211".
std::string to_string(const Metrics& metrics);

}  // namespace troupe
