#include "runtime/graph/memory_plan.h"
#include "runtime/training/model_device.h"
#include "runtime/training/scorer.h"
#include "runtime/training/workloads.h"

namespace troupe {
namespace {

Lesson lesson_of(const Course& course) {
  const Tensor& images = course.data.train.images;
  const auto make_step = [&](Backend& backend, int64_t size, Precision precision) {
    return Step(backend, course.model.training_graph(images.type, size, precision),
                course.model.fields(size));
  };
  return {course.plan, course.model.layout(), make_step, images.buffer};
}

class ImageDevice final : public ModelDevice, Feeder {
 public:
  ImageDevice(const Workplace& place, std::shared_ptr<const Course> course)
      : ModelDevice(place, lesson_of(*course)),
        course_(std::move(course)),
        sampler_(course_->plan, place.job.data.sampling, place.job.train.seed),
        scorer_(*backend_, *course_, place.job.eval.metrics) {}

  Learnt train(const DeviceTask& task) override {
    return trainer_.train(task.index, *task.shares, *this);
  }
  Scored score(const DeviceTask& task) override { return scorer_.score(task.index, *task.shares); }

 private:
  void fill(uint64_t batch, const Step& step) override {
    const std::span picks = step.fields.inputs[0].in<Pick>(step.batch);
    sampler_.pick(batch, picks);
    course_->train_targets.write(picks, step.fields.targets.of(step.batch));
  }

  std::shared_ptr<const Course> course_;
  Sampler sampler_;
  Scorer scorer_;
};

}  // namespace

void describe_metrics(const Targets& targets, Workload& workload) {
  workload.metric_names = {"loss"};
  if (targets.has_accuracy()) workload.metric_names.emplace_back("accuracy");
  workload.tallies_guesses = targets.has_classes();
}

Workload image_workload(const Job& job, const Hosting& hosting, const Devices& devices) {
  const auto course = std::make_shared<const Course>(
      job, (hosting.needs_training_images ? load_dataset : load_test_set)(job.data.files));
  Workload workload{job, course->plan, course->model.layout(),
                    Identity{{"training set", fingerprint(course->data.train)},
                             {"test set", fingerprint(course->data.test)}},
                    course->evaluation_units()};
  describe_metrics(course->test_targets, workload);
  workload.outline = course->model.outline();
  for (const Split* split : {&course->data.train, &course->data.test})
    workload.data_bytes += split->images.buffer.size() + split->labels.buffer.size();
  workload.step_bytes = [course] {
    Graph graph = course->model.training_graph(course->data.train.images.type,
                                               course->plan.places_of(0).count, {});
    graph.prune();
    return plan_memory(graph).arena_bytes;
  };
  workload.make_device = [job, devices, course, clock = hosting.clock](int worker) {
    return std::make_unique<ImageDevice>(Workplace{job, *devices, worker, clock}, course);
  };
  return workload;
}

}  // namespace troupe
