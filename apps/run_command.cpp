#include "apps/process_setup.h"
#include "apps/run_job.h"

namespace troupe {

int run_command(const RunOptions& options, const Extensions& extensions) {
  return run_here(read_job(options.job_file, options.overrides, extensions), options);
}

int run_here(Job job, const RunOptions& options) {
  const auto interruption = set_up_process(Process::main);
  Console console;
  return run_job(std::move(job), options, {console, interruption});
}

}  // namespace troupe
