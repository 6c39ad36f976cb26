#pragma once

#include "apps/run_job.h"

// What `troupe run` and its child processes share.
namespace troupe {

/// Runs a job, or its coordinator, with `host`; then records and shows the result.
JobResult host_and_record(Venue venue, const RunFolder& folder, bool has_timeline, Console& console,
                          const std::function<JobResult(const Venue&)>& host);

/// Closes the nodes' records, and writes the reports. A failure at that is only a warning.
void report_on(const RunFolder& folder, int exit_status, Monitor& monitor, Console& console);

/// Throws InputError, before anything of the run is written, if sockets cannot be made.
std::unique_ptr<PrivateFolder> make_socket_folder();
int run_in_processes(Venue venue, const RunFolder& folder, const PrivateFolder& sockets,
                     bool has_timeline, const RunSite& site, Monitor& monitor);

}  // namespace troupe
