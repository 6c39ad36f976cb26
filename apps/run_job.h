#pragma once

#include "actors/hosts/child_process.h"
#include "actors/hosts/venue.h"
#include "apps/commands.h"
#include "runtime/cluster/reception.h"
#include "runtime/report/console.h"
#include "runtime/report/nodes/monitor.h"

namespace troupe {

/// Where a job runs, beyond what `troupe run` has options for.
struct RunSite {
  Console& console;
  std::shared_ptr<const Interruption> interruption;
  /// If this is set, the job's other nodes run elsewhere, and it hosts the coordinator.
  std::function<JobResult(const Venue&, Reception::Opening, std::weak_ptr<Monitor>)> coordinate;
  /// How this program is started so that it runs a command of Troupe's.
  std::function<ChildCommand(const std::vector<std::string>&)> child_command =
      [](const auto& words) { return ChildCommand{words}; };
  /// Told where the run is kept, once that is known.
  std::function<void(const std::string&)> on_folder = [](const std::string&) {};
};

/// Takes a job from its data to its summary, with --out here or on S3. Returns the exit status.
int run_job(Job job, const RunOptions& options, const RunSite& site);

/// Where the run is kept, if not all of it is in the folder of --out.
struct Remote {
  std::string url;
  std::shared_ptr<Store> checkpoints;  ///< Null if they are uploaded with the folder.
  std::function<void()> upload;
};

int run_in_folder(Job given, const RunOptions& options, const RunSite& site, const Remote& remote);
int run_on_s3(Job job, RunOptions options, const RunSite& site);

/// Shows how far the data is read, and ends that pass when the user interrupts it.
class ReadingWatch final : public Observer {
 public:
  struct Interrupted : std::exception {};

  ReadingWatch(Console& console, const Interruption& interruption)
      : console_(console), interruption_(interruption) {}

  void on_notice(const Notice& notice) override { console_.on_notice(notice); }
  void on_reading(double share) override {
    if (interruption_.signal != 0) throw Interrupted();
    console_.on_reading(share);
  }

 private:
  Console& console_;
  const Interruption& interruption_;
};

}  // namespace troupe
