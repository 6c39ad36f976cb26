// The commands that judge and show runs afterward.

#include <fmt/format.h>

#include "apps/commands.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/report/console.h"
#include "runtime/report/pages/pages.h"
#include "runtime/report/tensorboard/event_folder.h"
#include "runtime/text/display.h"

namespace troupe {
namespace {

std::string last_name_of(const std::string& folder) {
  return (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().filename();
}

std::vector<Verdict> judge_run(const RunRecord& run, const std::vector<Check>& checks,
                               Console& console) {
  const std::vector<Verdict> verdicts = judge(checks, run.series());
  std::vector<std::string> names;
  for (const auto& entry : run.metrics) names.push_back(entry.first);
  if (!names.empty() &&
      !std::ranges::all_of(verdicts, [](const Verdict& one) { return one.value.has_value(); }))
    console.info(fmt::format("the run has {}", fmt::join(names, ", ")));
  return verdicts;
}

std::vector<Verdict> judge_events(const EventFolder& events, const std::vector<Check>& checks,
                                  Console& console) {
  std::vector<Verdict> verdicts;
  for (const Check& check : checks) {
    const std::string name = events.find(check);
    const std::vector<double> values = events.values_of(name);
    std::vector<std::string> names = events.names();
    names.resize(std::min<size_t>(names.size(), 40));
    console.info(printable(name.empty()
                               ? fmt::format("no evaluation series is `{}`; the folder has {}",
                                             check.metric, fmt::join(names, ", "))
                               : fmt::format("`{}` is the series {}, with {} values", check.name,
                                             name, values.size())));
    verdicts.push_back(judge(check, values));
  }
  return verdicts;
}

}  // namespace

int check_command(const CheckOptions& options) {
  Console console;
  const RunFolder folder(local_copy({}, options.folder));
  const bool is_run = exists(folder.job_file());
  if (!is_run && options.checks_file.empty())
    throw InputError("{} is not a run of Troupe, so give --checks", options.folder);
  const std::vector<Check> checks = read_checks_file(
      options.checks_file.empty() ? folder.job_file() : std::filesystem::path(options.checks_file));
  require_unambiguous_targets(checks);
  RunRecord run = is_run ? RunRecord::read(folder)
                         : RunRecord{.name = last_name_of(options.folder), .state = "succeeded"};
  const std::vector<Verdict> verdicts =
      is_run ? judge_run(run, checks, console)
             : judge_events(EventFolder(folder.path()), checks, console);
  run.set_checks(verdicts);
  show_verdicts(verdicts);
  if (!options.out.empty())
    write_pages(run, options.out, [](const std::string& error) { throw InputError("{}", error); });
  if (!run.has_finished())
    throw RunError(
        "the run has not finished: its state is `{}`, and these are its evaluations so far",
        run.state);
  return std::ranges::all_of(verdicts, &Verdict::passed) ? 0 : 1;
}

int report_command(const ReportOptions& options) {
  std::vector<RunRecord> runs;
  for (const std::string& folder : options.folders) {
    const std::string name = last_name_of(folder);
    const bool is_unique = std::ranges::count(options.folders, name, last_name_of) == 1;
    runs.push_back(RunRecord::read(RunFolder(local_copy({}, folder))));
    runs.back().label = is_unique ? name : folder;
  }
  std::filesystem::path out = options.out;
  if (out.empty() && runs.size() > 1) out = "comparison.html";
  if (out.empty()) out = S3Path::is_one(options.folders[0]) ? "." : options.folders[0];
  if (is_directory(out) || !out.has_extension()) out /= "report.html";
  write_page(out, out.extension() == ".md" ? markdown_page(runs) : html_page(runs));
  fmt::print("{}", markdown_page(runs));
  Console().info("the report is " + out.string());
  return 0;
}

}  // namespace troupe
