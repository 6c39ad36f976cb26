// A graph model that learns from a user's source.

#include "runtime/training/model_device.h"
#include "runtime/training/recommenders/lookups.h"
#include "runtime/training/tally_keeper.h"
#include "runtime/training/users/syllabus.h"

namespace troupe {
namespace {

struct SourceCourse {
  explicit SourceCourse(const Job& job)
      : syllabus(job),
        model(job.model, syllabus.samples, syllabus.plan.places_of(0).count, Model::Feed::values) {}

  Lesson lesson() const {
    return {syllabus.plan, model.layout(),
            [this](Backend& backend, int64_t size, Precision precision) {
              return Step(backend, model.training_graph(syllabus.samples, size, precision),
                          model.fields(size));
            }};
  }

  Targets targets_of(const std::vector<Sample>& samples) const {
    std::vector<float> labels;
    for (const Sample& sample : samples) {
      if (sample.labels.empty() || sample.labels.size() != samples[0].labels.size())
        throw InputError("{} must give each sample the same number of labels, and at least one",
                         syllabus.origin);
      labels.append_range(sample.labels);
    }
    const Split split{
        .files = {.labels = "a batch of " + syllabus.origin},
        .labels =
            Tensor{TensorType{DType::f32, {std::ssize(samples), std::ssize(samples[0].labels)}},
                   Buffer::holding(std::move(labels))}};
    return {split, model.loss(), model.outputs()};
  }

  Syllabus syllabus;
  Model model;
};

/// A lease's batches, and the rows that they wait for.
struct ReadBatches final : Memo, Feeder {
  ReadBatches(const SourceCourse& source_course, const TableViews& views)
      : course(source_course), lookups(views) {}

  void add(Batch batch, const StepFields& fields) {
    const Model& model = course.model;
    lookups.begin_step();
    for (size_t row = 0; row < batch.samples.size(); ++row) {
      const Sample& sample = batch.samples[row];
      if (const int64_t width = Slabs(course.syllabus.samples.shape, 0).inner;
          std::ssize(sample.values) != width)
        throw InputError("{} gives a sample with {} values, not {}", course.syllabus.origin,
                         sample.values.size(), width);
      for (size_t i = 0; i < model.lookups().size(); ++i) {
        const auto [table, column] = model.lookups()[i];
        if (column >= sample.ids.size())
          throw InputError("{} gives a sample without the ids of column {}", course.syllabus.origin,
                           column);
        const std::span ids = sample.ids[column];
        lookups.add(table, ids, fields.input_place(i + 1) + row * model.tables()[table].width,
                    1.0F / ids.size());
      }
    }
    targets.push_back(course.targets_of(batch.samples));
    batches.push_back(std::move(batch));
  }

  /// A short batch of an evaluation is filled up with its last sample.
  void fill(uint64_t batch, const Step& step) override {
    const size_t index = batch - first_batch;
    const std::vector<Sample>& samples = batches[index].samples;
    lookups.write(index, step.fields.all_inputs(step.batch));
    std::vector<Pick> picks(step.fields.losses.type.size());
    float* values = step.fields.inputs[0].in<float>(step.batch).data();
    for (size_t row = 0; row < picks.size(); ++row) {
      picks[row].image = std::min(row, samples.size() - 1);
      values = std::ranges::copy(samples[picks[row].image].values, values).out;
    }
    targets[index].write(picks, step.fields.targets.of(step.batch));
  }

  void collect(uint64_t batch, const Step& step, float weight) override {
    lookups.add_gradient(batch - first_batch, step.fields.all_input_gradients(step.report), weight);
  }

  const SourceCourse& course;
  Lookups lookups;
  uint64_t first_batch = 0;
  std::vector<Batch> batches;
  std::vector<Targets> targets;
};

class SourceDevice final : public ModelDevice {
 public:
  SourceDevice(const Workplace& place, std::shared_ptr<const SourceCourse> course)
      : ModelDevice(place, course->lesson()),
        course_(std::move(course)),
        metrics_(place.job.eval.metrics),
        views_(TableViews::by_key(course_->model.tables(), place.job.cluster.shards)),
        reader_(course_->syllabus, place.job),
        runner_(*backend_, course_->model.layout()),
        scoring_(*backend_,
                 course_->model.scoring_graph(course_->syllabus.samples,
                                              course_->syllabus.scoring_batch_size),
                 course_->model.fields(course_->syllabus.scoring_batch_size)) {}

  RowRequest read(const DeviceTask& task) override {
    const auto read = std::make_shared<ReadBatches>(*course_, views_);
    if (!task.is_evaluation) read->first_batch = course_->syllabus.plan.batches_before(task.index);
    for (Batch& batch : reader_.read(task))
      read->add(std::move(batch),
                task.is_evaluation ? scoring_.fields
                                   : trainer_.fields_for(read->first_batch + read->batches.size()));
    std::vector<RowKeys> keys = read->lookups.finish();
    if (views_.tables.empty()) keys.clear();
    return {std::move(keys), read};
  }

  Learnt train(const DeviceTask& task) override {
    const std::shared_ptr read = with_rows(task);
    read->lookups.clear_gradient(gradients_);
    Trained trained = trainer_.train(task.index, *task.shares, *read);
    if (!views_.tables.empty()) trained.rows = read->lookups.gradients();
    return trained;
  }

  Scored score(const DeviceTask& task) override {
    const std::shared_ptr read = with_rows(task);
    TallyKeeper keeper(metrics_);
    runner_.bind(*task.shares, DType::f32);
    for (size_t index = 0; index < read->batches.size(); ++index) {
      read->fill(index, scoring_);
      runner_.run(scoring_);
      keeper.add(scoring_, read->targets[index], {0, read->batches[index].samples.size()});
    }
    runner_.unbind();
    return keeper.take();
  }

 private:
  /// Without tables, a worker does not read ahead.
  std::shared_ptr<ReadBatches> with_rows(const DeviceTask& task) {
    const auto batches =
        std::static_pointer_cast<ReadBatches>(task.memo ? task.memo : read(task).memo);
    if (task.rows) batches->lookups.receive(task.rows);
    return batches;
  }

  std::shared_ptr<const SourceCourse> course_;
  UsersMetrics metrics_;
  TableViews views_;
  BatchReader reader_;
  StepRunner runner_;
  Step scoring_;
  BufferPool gradients_;
};

}  // namespace

Workload source_workload(const Job& job, const Hosting& hosting, const Devices& devices) {
  const auto course = std::make_shared<const SourceCourse>(job);
  Workload workload = course->syllabus.workload_for(job);
  workload.layout = course->model.layout();
  workload.outline = course->model.outline();
  workload.tables = course->model.tables();
  describe_metrics(course->targets_of({course->syllabus.data.test->read(0)}), workload);
  workload.make_device = [job, devices, course, clock = hosting.clock](int worker) {
    return std::make_unique<SourceDevice>(Workplace{job, *devices, worker, clock}, course);
  };
  return workload;
}

}  // namespace troupe
