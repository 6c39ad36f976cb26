#include "runtime/training/recommenders/embedding_device.h"

namespace troupe {
namespace {

class RowFeeder final : public Feeder {
 public:
  RowFeeder(ReadSteps& steps, uint64_t first_batch) : steps_(steps), first_batch_(first_batch) {}

  void fill(uint64_t batch, const Step& step) override { steps_.fill(batch - first_batch_, step); }
  void collect(uint64_t batch, const Step& step, float weight) override {
    steps_.lookups.add_gradient(batch - first_batch_, step.fields.all_input_gradients(step.report),
                                weight);
  }

 private:
  ReadSteps& steps_;
  uint64_t first_batch_;
};

}  // namespace

void ReadSteps::begin_step() {
  lookups.begin_step();
  targets.emplace_back();
}

void ReadSteps::fill(size_t index, const Step& step) const {
  lookups.write(index, step.fields.all_inputs(step.batch));
  std::ranges::copy(targets[index], step.fields.targets.in<uint32_t>(step.batch).begin());
}

EmbeddingDevice::EmbeddingDevice(const Workplace& place, const Lesson& lesson,
                                 const PreparedData& data, const std::vector<Table>& tables)
    : ModelDevice(place, lesson),
      views_{tables, data.catalogue.vocabularies, static_cast<uint32_t>(place.job.cluster.shards)},
      plan_(lesson.plan),
      order_(data.splits[kTrain], place.job.data.sampling.shuffle, place.job.train.seed) {}

RowRequest EmbeddingDevice::read(const DeviceTask& task) {
  if (task.is_evaluation) return read_unit(task.index);
  const auto steps = std::make_shared<ReadSteps>(views_);
  const Range batches = plan_.batches_of(task.index);
  for (uint64_t batch = batches.first; batch < batches.end(); ++batch) {
    steps->begin_step();
    read_batch(batch, order_.samples_at(batch / plan_.epoch_batches(), plan_.places_of(batch)),
               trainer_.fields_for(batch), *steps);
  }
  return {steps->lookups.finish(), steps};
}

Learnt EmbeddingDevice::train(const DeviceTask& task) {
  auto& steps = static_cast<ReadSteps&>(*task.memo);
  steps.lookups.receive(task.rows);
  steps.lookups.clear_gradient(gradients_);
  RowFeeder feeder(steps, plan_.batches_before(task.index));
  Trained trained = trainer_.train(task.index, *task.shares, feeder);
  trained.rows = steps.lookups.gradients();
  return trained;
}

std::pair<SplitName, Range> EvaluationUnits::part(uint64_t unit) const {
  const SplitName split = unit < units_of(kTest) ? kTest : kValidation;
  return {split,
          part_of({0, counts[split]}, split == kTest ? unit : unit - units_of(kTest), unit_size)};
}

Workload embedding_workload(
    const Job& job, const Plan& plan, const PreparedData& data, const EvaluationUnits& units,
    const std::function<std::unique_ptr<Scoreboard>(SplitName)>& make_scoreboard,
    const std::vector<std::string>& metric_names) {
  Workload workload{job, plan};
  workload.identity = {{"data set", data.fingerprint}};
  workload.catalogue = data.catalogue.folder.path();
  workload.evaluation_units = units.units_of(kTest) + units.units_of(kValidation);
  workload.make_scoreboard = [make_scoreboard, test_units = units.units_of(kTest)] {
    return join_scoreboards(make_scoreboard(kTest), test_units, make_scoreboard(kValidation));
  };
  workload.metric_names = metric_names;
  for (const std::string& name : metric_names) {
    if (units.counts[kValidation] > 0)
      workload.metric_names.push_back(std::string(kValidationPrefix) + name);
  }
  return workload;
}

}  // namespace troupe
