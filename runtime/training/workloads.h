#pragma once

#include "runtime/data/targets.h"
#include "runtime/training/assemble.h"
#include "runtime/training/device_pool.h"

// Each kind of job's own part of `assemble`.
namespace troupe {

using Devices = std::shared_ptr<const DevicePool>;

Workload image_workload(const Job& job, const Hosting& hosting, const Devices& devices);
Workload tower_workload(const Job& job, const Hosting& hosting, const Devices& devices);
Workload click_workload(const Job& job, const Hosting& hosting, const Devices& devices);
Workload hit_rate_workload(const Job& job, const Hosting& hosting, const Devices& devices);

Workload source_workload(const Job& job, const Hosting& hosting, const Devices& devices);
Workload step_workload(const Job& job, const Hosting& hosting, const Devices& devices);

/// What a user's step declares.
std::pair<Layout, std::vector<Table>> declared_by_step(const Job& job);

/// Says what a TallyKeeper makes of these targets.
void describe_metrics(const Targets& targets, Workload& workload);

}  // namespace troupe
