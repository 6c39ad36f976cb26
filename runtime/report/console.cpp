#include "runtime/report/console.h"

#include <fmt/format.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <numeric>
#include <utility>

namespace troupe {
namespace {

using namespace std::chrono_literals;

constexpr int kBarCells = 20;
constexpr const char* kEraseLine = "\r\033[K";

/// Cut to the terminal's width, since a line that wraps cannot be erased.
std::string bar(double share, const std::string& text) {
  const auto filled = static_cast<size_t>(kBarCells * share);
  const std::string line = fmt::format("[{:.<{}}] {}", std::string(filled, '#'), kBarCells, text);
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  return window.ws_col > 0 ? line.substr(0, window.ws_col - 1) : line;
}

std::string describe_time(const WorkStats& work) {
  const Duration total = std::reduce(work.phases.begin(), work.phases.end());
  std::vector<std::string> parts;
  parts.reserve(kPhaseNames.size());
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    parts.push_back(
        fmt::format("{} {:.1f}%", kPhaseNames[phase], 100.0 * work.phases[phase] / total));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

/// Not fmt::print, which would throw, and cost the job its work, if the reader has gone.
void print(std::FILE* stream, const std::string& text) { std::fputs(text.c_str(), stream); }

void print_row(std::string_view title, std::string_view text) {
  print(stdout, fmt::format("  {:<11}{}\n", title, text));
}

}  // namespace

std::string to_string(const Progress& progress) {
  const auto left = std::lround(progress.seconds_left);
  return fmt::format("epoch {:.1f}/{:.4g}  {:.0f} samples/s  loss {:.4f}  {}:{:02} left",
                     progress.epochs_done, progress.epochs, progress.samples_per_second,
                     progress.loss, left / 60, left % 60);
}

std::string to_string(const Metrics& metrics) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics)
    parts.push_back(fmt::format("{} {:.{}f}", name, value, is_count(name) ? 0 : 4));
  return fmt::to_string(fmt::join(parts, ", "));
}

Console::Console()
    : log_(std::make_shared<spdlog::logger>(
          "", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>())),
      is_terminal_(isatty(STDERR_FILENO) == 1) {
  log_->set_pattern(is_terminal_ ? "%T %^%l%$ %v" : "%Y-%m-%d %T.%e %l %v");
}

void Console::clear_bar() {
  if (std::exchange(has_bar_, false)) print(stderr, kEraseLine);
}

void Console::info(const std::string& text) {
  clear_bar();
  log_->info(text);
}

void Console::warn(const std::string& text) {
  clear_bar();
  log_->warn(text);
}

bool Console::is_due(std::optional<Time>& due, Time now, Duration first_wait) const {
  const Duration period = is_terminal_ ? Duration(100ms) : 10s;
  if (!due) due = now + std::min(period, first_wait);
  if (now < *due) return false;
  due = now + period;
  return true;
}

void Console::show(double share, const std::string& text) {
  if (!is_terminal_) return info(text);
  print(stderr, kEraseLine + bar(share, text));
  has_bar_ = true;
}

void Console::on_reading(double share) {
  if (is_due(reading_due_, SteadyClock().now(), 1s))
    show(share, fmt::format("reading the data: {:.0f}%", 100 * share));
}

void Console::on_progress(const Progress& progress) {
  if (is_due(progress_due_, progress.now, 10s))
    show(progress.epochs_done / progress.epochs, to_string(progress));
}

void Console::on_partial_evaluation(const Evaluation& so_far, Time now) {
  if (!is_due(partial_due_, now, 1s)) return;
  const SteadyClock clock;
  const Time started = clock.now();
  show(so_far.share_done(),
       fmt::format("partial, {:.0f}% scored: {}", std::floor(100 * so_far.share_done()),
                   to_string(so_far.metrics())));
  // An AUC sorts all scores so far.
  *partial_due_ += 10 * (clock.now() - started);
}

void Console::on_evaluation(double epochs_done, const Metrics& metrics) {
  if (!metrics.empty() && epochs_done > 0)
    info(fmt::format("epoch {:.4g}: {}", epochs_done, to_string(metrics)));
}

void Console::on_notice(const Notice& notice) {
  notice.level == Notice::Level::warning ? warn(notice.text) : info(notice.text);
}

void show_verdicts(const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    print_row("check",
              fmt::format("{}: {}, {}", verdict.check.text(),
                          verdict.value ? fmt::format("{:.6f}", *verdict.value) : "not found",
                          verdict.passed() ? "passed" : "FAILED"));
  }
}

void Console::show_result(const JobResult& result) {
  clear_bar();
  if (result.failure) return print(stderr, "error: " + result.failure->message + "\n");
  const WorkStats& work = result.work;
  const std::string trained =
      fmt::format(": {} samples in {:.2f} s, {:.0f} a second", result.samples, result.train_seconds,
                  result.samples_per_second());
  print(stdout, fmt::format("{}{}\n", result.state(), result.samples > 0 ? trained : ""));
  if (result.best) print_row("best model", result.best->checkpoint);
  if (!result.metrics().empty()) print_row("metrics", to_string(result.metrics()));
  show_verdicts(result.verdicts);
  if (!work.staleness.empty()) {
    print_row("time", describe_time(work));
    print_row("staleness",
              fmt::format("median {}, 99th percentile {}, most {}", work.staleness_at(0.5),
                          work.staleness_at(0.99), work.staleness_at(1)));
  }
  if (work.refused_leases + work.repeated_leases + result.recoveries > 0) {
    print_row("extra work",
              fmt::format("{} leases refused, {} repeated, {} redone after {} recoveries",
                          work.refused_leases, work.repeated_leases, work.redone_leases,
                          result.recoveries));
  }
  if (!result.trace_hash.empty()) print_row("trace hash", result.trace_hash);
}

}  // namespace troupe
