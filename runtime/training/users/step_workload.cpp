// A model whose training step the user has written.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/training/trainer.h"
#include "runtime/training/users/step_client.h"
#include "runtime/training/users/syllabus.h"

namespace troupe {
namespace {

class Declarer final : public Declarations {
 public:
  explicit Declarer(StepSetup& setup) : setup_(setup) {}

  Variable variable(const std::string& name, size_t size, float spread) override {
    const std::vector<Parameter>& known = setup_.layout.parameters();
    if (size < 1 || size > INT32_MAX || std::ranges::contains(known, name, &Parameter::name))
      throw InputError("the variable `{}` needs a new name, and from 1 to 2^31 - 1 numbers", name);
    setup_.layout.add({name, {static_cast<int64_t>(size)}, kVectors, {0, spread}});
    return {static_cast<uint32_t>(known.size() - 1)};
  }

  Embedding embedding(const std::string& name, uint32_t width, float spread) override {
    return {find_or_add(setup_.tables, {name, width, spread})};
  }

 private:
  StepSetup& setup_;
};

std::shared_ptr<const StepSetup> set_up(const Job& job) {
  const auto setup =
      std::make_shared<StepSetup>(StepSetup{.who = job.step->who,
                                            .shards = static_cast<uint32_t>(job.cluster.shards),
                                            .metrics = job.eval.metrics});
  Declarer declarer(*setup);
  setup->step = job.step->make(declarer);
  if (setup->layout.parameters().empty() && setup->tables.empty())
    throw InputError("{} declares nothing to learn", setup->who);
  return setup;
}

double squares_of(const Buffer& buffer) {
  const std::span numbers = buffer.as<const float>();
  return std::transform_reduce(numbers.begin(), numbers.end(), numbers.begin(), 0.0);
}

class StepDevice final : public Device {
 public:
  StepDevice(const Job& job, std::shared_ptr<const Syllabus> syllabus)
      : syllabus_(std::move(syllabus)),
        setup_(set_up(job)),
        clip_norm_(job.train.clip_norm),
        reader_(*syllabus_, job) {}

  DeviceInfo info() const override { return {"cpu, with " + setup_->who}; }

  /// The step runs until its first wait, so that its rows come while the lease before is computed.
  RowRequest read(const DeviceTask& task) override {
    const std::shared_ptr client = client_for(task);
    return with_memo(client->run(task).value_or(RowRequest()), client);
  }

  Learnt train(const DeviceTask& task) override {
    const std::shared_ptr client = client_for(task);
    if (auto request = client->run(task)) return with_memo(std::move(*request), client);
    Trained trained = client->gradient(pool_);
    double squares = squares_of(trained.gradient.values.segments[kVectors]);
    for (const RowGradient& rows : trained.rows) squares += squares_of(rows.values);
    const Plan& plan = syllabus_->plan;
    require_finite_batch(squares + trained.loss_sum, plan.batches_before(task.index), plan);
    trained.gradient.clip_factor = clip_factor_for(std::sqrt(squares), clip_norm_);
    return trained;
  }

  Scored score(const DeviceTask& task) override {
    const std::shared_ptr client = client_for(task);
    if (auto request = client->run(task)) return with_memo(std::move(*request), client);
    return client->tally();
  }

 private:
  std::shared_ptr<StepClient> client_for(const DeviceTask& task) {
    return task.memo ? std::static_pointer_cast<StepClient>(task.memo)
                     : std::make_shared<StepClient>(setup_, reader_.read(task));
  }

  static RowRequest with_memo(RowRequest request, std::shared_ptr<Memo> memo) {
    request.memo = std::move(memo);
    return request;
  }

  std::shared_ptr<const Syllabus> syllabus_;
  std::shared_ptr<const StepSetup> setup_;
  std::optional<double> clip_norm_;
  BatchReader reader_;
  BufferPool pool_;
};

}  // namespace

std::pair<Layout, std::vector<Table>> declared_by_step(const Job& job) {
  const std::shared_ptr setup = set_up(job);
  return {setup->layout, setup->tables};
}

Workload step_workload(const Job& job, const Hosting& /*hosting*/, const Devices& /*devices*/) {
  const auto syllabus = std::make_shared<const Syllabus>(job);
  const std::shared_ptr setup = set_up(job);
  Workload workload = syllabus->workload_for(job);
  workload.layout = setup->layout;
  workload.tables = setup->tables;
  workload.metric_names = {"loss", "accuracy"};
  workload.make_device = [job, syllabus](int /*worker*/) {
    return std::make_unique<StepDevice>(job, syllabus);
  };
  return workload;
}

}  // namespace troupe
