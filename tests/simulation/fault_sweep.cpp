// Runs jobs under random faults, and has the ledger check each. One seed picks the cluster, the
// job and the faults.
//
//   fault_sweep FIRST_SEED COUNT [--manifest-first]
//
// A single seed is told in full. --manifest-first plants a bug, to show that the ledger notices.

#include <fmt/core.h>

#include "runtime/report/console.h"
#include "tests/simulation/ledger.h"

namespace troupe::testing {
namespace {

template <class T>
T one_of(Dice& dice, std::initializer_list<T> choices) {
  return std::data(choices)[dice.below(choices.size())];
}

Job random_job(uint64_t seed) {
  Dice dice(seed, 1);
  Job job;
  job.cluster.workers = one_of(dice, {1, 2, 2, 3, 4, 6, 12});
  job.cluster.shards = one_of(dice, {1, 2, 3, 5});
  job.cluster.timeout_seconds = 120;
  job.cluster.queue_bytes = one_of(dice, {2000, 1 << 20});
  job.train.batch_size = 1;
  job.train.epochs = 1 + dice.below(4);
  job.train.push_every = one_of(dice, {1, 1, 2});
  job.train.consistency = one_of(dice, {Consistency::async, Consistency::sync, Consistency::ssp});
  job.train.slack = 1 + dice.below(3);
  job.train.overlap = dice.chance(0.3);
  if (dice.chance(0.4)) job.train.max_staleness = dice.below(6);
  job.eval.every_epochs = one_of<std::optional<double>>(dice, {std::nullopt, 0.3, 1});
  job.checkpoint = {one_of(dice, {0.05, 0.3, 2.0}), false, 1 + dice.below(3)};

  Scenario& scenario = job.scenario;
  scenario.seed = seed;
  scenario.step_ms = one_of(dice, {5.0, 30.0, 100.0});
  scenario.jitter = 0.5;
  scenario.latency_ms = one_of(dice, {0.1, 5.0, 30.0});
  scenario.update_ms = one_of(dice, {0.0, 10.0});
  scenario.loss = one_of(dice, {0.0, 0.01, 0.08});
  scenario.duplication = one_of(dice, {0.0, 0.1});
  scenario.reordering = one_of(dice, {0.0, 0.02, 0.2});
  if (dice.chance(0.3)) scenario.stragglers[0] = 10;
  scenario.random_faults = static_cast<int>(dice.below(25));
  scenario.random_faults_within_seconds = one_of(dice, {1.0, 4.0, 12.0});
  if (dice.chance(0.2)) {
    job.eval.keep_best = {"loss", true};
    job.eval.patience = 1 + dice.below(6);
  }
  return job;
}

/// Holds the shards' files back until their manifest is out.
class ManifestFirst final : public Store {
 public:
  explicit ManifestFirst(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  std::vector<std::string> list() const override { return store_->list(); }
  size_t size(const std::string& name) const override { return store_->size(name); }
  void read(const std::string& name, size_t offset, std::span<std::byte> bytes) const override {
    store_->read(name, offset, bytes);
  }
  bool claim(const std::string& name) override { return store_->claim(name); }
  void remove(const std::string& name) override { store_->remove(name); }
  void sync(const std::string& /*name*/) override {}

  void write(const std::string& name, std::span<const Buffer> parts) override {
    for (const Buffer& part : parts) held_[name].push_back(Buffer::copy_of(part.as<std::byte>()));
  }

  void publish(const std::string& name, const Buffer& content) override {
    store_->publish(name, content);
    for (const auto& [file, parts] : std::exchange(held_, {})) {
      store_->write(file, parts);
      store_->sync(file);
    }
  }

 private:
  std::shared_ptr<Store> store_;
  std::map<std::string, std::vector<Buffer>> held_;
};

struct Trial {
  std::string violation;
  JobResult result;
};

Trial run_seed(uint64_t seed, bool is_manifest_first, Observer& listener) {
  const Job job = random_job(seed);
  Ledger ledger(job, plan_of(job.train, 1 + Dice(seed, 2).below(Ledger::kMaxLeases / 4)));
  if (seed % 2 == 1) ledger.add_table();
  const auto store =
      is_manifest_first ? std::make_shared<ManifestFirst>(ledger.store()) : ledger.store();
  const JobResult result =
      simulate({ledger.workload(), store, {&ledger, &listener}}, ledger.network_options()).result;
  ledger.check_end(result);
  return {ledger.violation(), result};
}

int sweep(const std::vector<std::string>& arguments) {
  const uint64_t first = std::stoull(arguments.at(1));
  const uint64_t count = std::stoull(arguments.at(2));
  const bool is_manifest_first = arguments.back() == "--manifest-first";
  Console console;
  Observer silence;
  WorkStats sum;
  uint64_t recoveries = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    auto [violation, result] = run_seed(seed, is_manifest_first, count == 1 ? console : silence);
    if (violation.empty() && seed % 10 == 0 &&
        run_seed(seed, is_manifest_first, silence).result.trace_hash != result.trace_hash) {
      violation = "the same seed gave another trace";
    }
    if (!violation.empty()) {
      fmt::print("seed {}: {}\nreplay it with: {} {} 1{}\n", seed, violation, arguments[0], seed,
                 is_manifest_first ? " --manifest-first" : "");
      return 1;
    }
    recoveries += result.recoveries;
    sum.refused_leases += result.work.refused_leases;
    sum.repeated_leases += result.work.repeated_leases;
  }
  fmt::print("{} seeds, no violation: {} recoveries, {} leases refused, {} repeated\n", count,
             recoveries, sum.refused_leases, sum.repeated_leases);
  return 0;
}

}  // namespace
}  // namespace troupe::testing

int main(int argc, char** argv) try {
  return troupe::testing::sweep({argv, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\nusage: fault_sweep FIRST_SEED COUNT [--manifest-first]\n",
               error.what());
  return 2;
}
