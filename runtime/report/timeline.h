#pragma once

#include <filesystem>
#include <fstream>
#include <set>

#include "runtime/report/observer.h"

namespace troupe {

/// Writes what each worker did when, in the Trace Event format that Perfetto opens. The format
/// allows a list with no end, so a run that is killed leaves a file that opens too.
class Timeline final : public Observer {
 public:
  explicit Timeline(const std::filesystem::path& file);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() override;

  void on_notice(const Notice& notice) override;
  void on_work(const WorkReport& report) override;

 private:
  std::ofstream stream_;
  std::set<uint32_t> named_workers_;
};

}  // namespace troupe
