// Trains a job on one worker, and prints as JSON all that another framework needs to repeat it:
// the first parameters, each batch's picks, and then the losses and the metrics to compare.
//
//   record_steps JOB.yaml

#include <iostream>
#include <nlohmann/json.hpp>

#include "actors/hosts/live_host.h"
#include "runtime/store/memory_store.h"
#include "runtime/training/assemble.h"

namespace troupe {
namespace {

using nlohmann::json;

struct Losses : Observer {
  void on_work(const WorkReport& report) override {
    for (const Outcome& outcome : report.outcomes) {
      if (!outcome.lease.is_evaluation)
        by_lease[outcome.lease.index] = outcome.tally.loss_sum / outcome.tally.samples;
    }
  }

  json by_lease = json::array();
};

json first_parameters(const Workload& workload) {
  json parameters;
  for (const Parameter& parameter : workload.layout.parameters()) {
    const Stretch stretch{
        {parameter.segment}, parameter.offset, Buffer::allocate(parameter.size() * sizeof(float))};
    workload.initialize(stretch);
    const std::span values = stretch.numbers.as<float>();
    parameters[parameter.name] = {{"shape", parameter.shape},
                                  {"values", std::vector(values.begin(), values.end())}};
  }
  return parameters;
}

json batches(const Workload& workload) {
  const Plan& plan = workload.plan;
  Sampler sampler(plan, workload.job.data.sampling, workload.job.train.seed);
  json all;
  for (uint64_t batch = 0; batch < plan.batches_before(plan.leases()); ++batch) {
    std::vector<Pick> picks(plan.places_of(batch).count);
    sampler.pick(batch, picks);
    for (const Pick& pick : picks)
      all[batch].push_back({pick.image, pick.shift_down, pick.shift_right, pick.flip});
  }
  return all;
}

json record(const std::string& job_file) {
  const auto workload = std::make_shared<Workload>(
      assemble(read_job(job_file, {}), {true, std::make_shared<SteadyClock>()}));
  Losses losses;
  const JobResult result = run_in_threads({workload, make_memory_store(), {&losses}});
  if (result.failure) throw RunError("{}", result.failure->message);
  return {{"parameters", first_parameters(*workload)},
          {"batches", batches(*workload)},
          {"losses", losses.by_lease},
          {"metrics", result.series.back().metrics}};
}

}  // namespace
}  // namespace troupe

int main(int argc, char** argv) try {
  std::cout << troupe::record(argc == 2 ? argv[1] : "");
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
