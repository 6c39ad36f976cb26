#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/eval/auc.h"
#include "runtime/training/recommenders/embedding_device.h"

namespace troupe {
namespace {

constexpr uint64_t kClickUnitBatches = 8;

struct ClickCourse {
  ClickCourse(const Job& job, const Hosting& hosting)
      : model(std::get<ClickSettings>(job.recommender->model)),
        data(model.recipe(job.recommender->files), hosting.inherited_catalogue, hosting.listener()),
        plan(plan_of(job.train, data.splits[kTrain].size())),
        scoring_batch_size(std::min(job.eval.batch_size, data.splits[kTest].size())),
        units{{0, data.splits[kTest].size(), data.splits[kValidation].size()},
              kClickUnitBatches * scoring_batch_size} {}

  Lesson lesson() const {
    return {plan, model.layout(), [this](Backend& backend, int64_t size, Precision precision) {
              return Step(backend, model.training_graph(model.fields(size), precision),
                          model.fields(size));
            }};
  }

  ClickModel model;
  PreparedData data;
  Plan plan;
  uint64_t scoring_batch_size;
  EvaluationUnits units;
};

class ClickDevice final : public EmbeddingDevice {
 public:
  ClickDevice(const Workplace& place, std::shared_ptr<const ClickCourse> course)
      : EmbeddingDevice(place, course->lesson(), course->data, course->model.tables()),
        course_(std::move(course)),
        metrics_(place.job.eval.metrics),
        runner_(*backend_, course_->model.layout()),
        scoring_(scoring_step()) {}

  Scored score(const DeviceTask& task) override {
    auto& steps = static_cast<ReadSteps&>(*task.memo);
    steps.lookups.receive(task.rows);
    runner_.bind(*task.shares, DType::f32);
    Tally tally;
    std::vector<ScoredSample> scored;
    for (size_t index = 0; index < steps.targets.size(); ++index) {
      steps.fill(index, scoring_);
      runner_.run(scoring_);
      const std::span logits = scoring_.fields.scores.in<const float>(scoring_.report);
      const std::span losses = scoring_.fields.losses.in<const float>(scoring_.report);
      for (size_t i = 0; i < steps.targets[index].size(); ++i) {
        const bool is_click = steps.targets[index][i] != 0;
        scored.push_back({logits[i], is_click ? 1U : 0U});
        tally.loss_sum += losses[i];
        metrics_.add(logits.subspan(i, 1), std::array{is_click ? 1.0F : 0.0F}, tally);
        tally.correct += (logits[i] > 0) == is_click ? 1 : 0;
      }
    }
    runner_.unbind();
    tally.samples = tally.judged = scored.size();
    tally.detail = Buffer::holding(std::move(scored));
    return tally;
  }

 private:
  Step scoring_step() const {
    const StepFields fields = course_->model.fields(course_->scoring_batch_size);
    return {*backend_, course_->model.scoring_graph(fields), fields};
  }

  void add_samples(const Samples& split, std::span<const uint64_t> samples,
                   ReadSteps& steps) const {
    const InputPlan& input = course_->model.input();
    const FeatureReader features(input, split);
    std::vector<uint32_t>& targets = steps.targets.back();
    constexpr size_t kLead = 4;
    for (const uint64_t sample : samples) {
      if (const size_t coming = targets.size() + kLead; coming < samples.size())
        features.prefetch_bags(samples[coming]);
      features.add(sample, targets.size() * input.width, steps.lookups);
      targets.push_back(std::bit_cast<uint32_t>(split.number(sample, ClickModel::kLabelColumn)));
    }
  }

  void read_batch(uint64_t /*batch*/, std::span<const uint64_t> samples,
                  const StepFields& /*fields*/, ReadSteps& steps) override {
    add_samples(course_->data.splits[kTrain], samples, steps);
  }

  RowRequest read_unit(uint64_t unit) override {
    const auto [name, samples] = course_->units.part(unit);
    const Samples& split = course_->data.splits[name];
    const auto steps = std::make_shared<ReadSteps>(views_);
    for (size_t index = 0; index * course_->scoring_batch_size < samples.count; ++index) {
      const Range batch = part_of(samples, index, course_->scoring_batch_size);
      std::vector<uint64_t> numbers(batch.count);
      std::ranges::iota(numbers, batch.first);
      steps->begin_step();
      add_samples(split, numbers, *steps);
    }
    split.forget();
    return {steps->lookups.finish(), steps};
  }

  std::shared_ptr<const ClickCourse> course_;
  UsersMetrics metrics_;
  StepRunner runner_;
  Step scoring_;
};

bool has_both_labels(const Samples& samples) {
  const auto label = [&](size_t sample) {
    return samples.number(sample, ClickModel::kLabelColumn);
  };
  for (size_t sample = 1; sample < samples.size(); ++sample) {
    if (label(sample) != label(0)) return true;
  }
  return false;
}

}  // namespace

Workload click_workload(const Job& job, const Hosting& hosting, const Devices& devices) {
  const auto course = std::make_shared<const ClickCourse>(job, hosting);
  const auto make_scoreboard = [counts = course->units.counts,
                                users = job.eval.metrics](SplitName split) {
    return users.scoreboard(make_auc_scoreboard(counts[split]));
  };
  std::vector<std::string> names = job.eval.metrics.names();
  if (std::ranges::contains(names, "auc"))
    throw InputError("eval.metrics: this model has an `auc` already; set another `name`");
  names.insert(names.begin(), {"auc", "loss", "accuracy"});
  Workload workload =
      embedding_workload(job, course->plan, course->data, course->units, make_scoreboard, names);
  for (const SplitName split : {kTest, kValidation}) {
    if (course->units.counts[split] == 0 || has_both_labels(course->data.splits[split])) continue;
    hosting.tell(fmt::format("all rows of data.{} have the same label, so they have no AUC",
                             kSplitNames[split]));
    std::erase(workload.metric_names, split == kTest ? "auc" : "val_auc");
  }
  workload.layout = course->model.layout();
  workload.outline = course->model.outline();
  workload.input_parameters = course->model.get_input_parameters();
  workload.tables = course->model.tables();
  workload.lease_row_bytes =
      job.train.batch_size * job.train.push_every * course->model.input().width * sizeof(float);
  workload.make_device = [job, devices, course, clock = hosting.clock](int worker) {
    return std::make_unique<ClickDevice>(Workplace{job, *devices, worker, clock}, course);
  };
  return workload;
}

}  // namespace troupe
