#include <troupe/main.h>

#include <cstdlib>

#include "apps/hosting.h"
#include "apps/run_job.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/core/environment.h"
#include "runtime/core/machine.h"
#include "runtime/report/json_files.h"
#include "runtime/report/run_record.h"

namespace troupe {
namespace {

/// A program that calls `run` has arguments of its own, so its children get Troupe's in this.
constexpr const char* kChildVariable = "TROUPE_CHILD";

ChildCommand as_this_program(const std::vector<std::string>& words) {
  return {own_arguments(), {fmt::format("{}={}", kChildVariable, to_line(words))}};
}

[[noreturn]] void become_child(const std::string& line, const Extensions& extensions) {
  std::vector<std::string> words = Json::parse(line);
  unsetenv(kChildVariable);
  std::vector<char*> pointers{program_invocation_name};
  for (std::string& word : words) pointers.push_back(word.data());
  const int status = main(pointers.size(), pointers.data(), extensions);
  // What the program does on its way out belongs to the parent.
  std::fflush(nullptr);
  std::_Exit(status);
}

void read_result(RunResult& result) {
  const RunRecord run = RunRecord::read(RunFolder(local_copy({}, result.folder)));
  if (result.error.empty()) result.error = run.error;
  result.model_digest = run.model_digest;
  result.samples = run.samples;
  result.metrics = run.metrics;
  for (const RunRecord::Point& point : run.evaluations) result.evaluations.push_back(point.metrics);
}

}  // namespace

RunResult run(const RunRequest& request, const Extensions& extensions) {
  if (const auto line = variable(kChildVariable)) become_child(*line, extensions);
  RunResult result;
  try {
    if (request.job_file.empty() == request.job_text.empty())
      throw InputError("a request needs either a job file or a job's text");
    if (request.mode != "threads" && request.mode != "processes" && request.mode != "simulate")
      throw InputError("the mode must be threads, processes or simulate, not `{}`", request.mode);
    if (request.resume && request.out.empty()) throw InputError("a request to resume needs `out`");
    Job job = request.job_file.empty()
                  ? read_job(parse_document(request.job_text, "job"), request.overrides, extensions)
                  : read_job(request.job_file, request.overrides, extensions);
    Console console;
    const RunSite site{.console = console,
                       .interruption = std::make_shared<Interruption>(),
                       .child_command = as_this_program,
                       .on_folder = [&](const std::string& folder) { result.folder = folder; }};
    result.exit_status = run_job(
        std::move(job), {.out = request.out, .mode = request.mode, .resume = request.resume}, site);
    read_result(result);
  } catch (const std::exception& error) {
    const Failure failure = Failure::from(error);
    result.exit_status = failure.exit_status();
    result.error = failure.message;
  }
  return result;
}

}  // namespace troupe
