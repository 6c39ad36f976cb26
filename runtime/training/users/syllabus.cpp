#include "runtime/training/users/syllabus.h"

#include "runtime/core/arithmetic.h"
#include "runtime/core/checksum.h"

namespace troupe {
namespace {

constexpr uint64_t kSourceUnitBatches = 8;
/// A source may be huge, so it is known by its size and by this many of its samples.
constexpr uint64_t kFingerprintSamples = 256;

class ImageSource final : public Source {
 public:
  explicit ImageSource(Split split) : split_(std::move(split)) {}

  uint64_t size() const override { return split_.size(); }

  Sample read(uint64_t index) const override {
    const auto row_of = [&]<class T>(const Tensor& tensor, T) {
      const size_t width = tensor.type.size() / size();
      const std::span row = tensor.buffer.as<const T>().subspan(index * width, width);
      return std::vector<float>(row.begin(), row.end());
    };
    const bool has_bytes = split_.images.type.dtype == DType::u8;
    Sample sample{has_bytes ? row_of(split_.images, uint8_t{}) : row_of(split_.images, float{}),
                  {},
                  row_of(split_.labels, float{})};
    for (float& value : sample.values) value *= has_bytes ? 1.0F / 255 : 1;
    return sample;
  }

 private:
  Split split_;
};

Data data_of(const Job& job) {
  if (job.source) return job.source->make();
  const Dataset images = load_dataset(job.data.files);
  const Shape& shape = images.train.images.type.shape;
  return {std::make_shared<ImageSource>(images.train),
          std::make_shared<ImageSource>(images.test),
          {shape.begin() + 1, shape.end()}};
}

TensorType type_of(const Data& data) {
  TensorType type{DType::f32,
                  data.shape.empty() ? Shape{std::ssize(data.train->read(0).values)} : data.shape};
  type.shape.insert(type.shape.begin(), data.train->size());
  return type;
}

std::string fingerprint(const Source& source, const TensorType& samples) {
  RunningChecksum sum;
  const uint64_t count = std::min(source.size(), kFingerprintSamples);
  for (uint64_t i = 0; i < count; ++i) {
    const Sample sample = source.read(i * source.size() / count);
    sum.add(std::as_bytes(std::span(sample.values)));
    sum.add(std::as_bytes(std::span(sample.labels)));
    for (const std::vector<uint64_t>& ids : sample.ids) sum.add(std::as_bytes(std::span(ids)));
  }
  return describe_split(source.size(), samples, sum.value());
}

}  // namespace

Syllabus::Syllabus(const Job& job)
    : data(data_of(job)),
      origin(job.source ? job.source->who : "the data"),
      samples(type_of(data)),
      plan(plan_of(job.train, data.train->size())),
      scoring_batch_size(std::min(job.eval.batch_size, data.test->size())) {
  if (job.data.sampling.max_shift > 0 || job.data.sampling.flip)
    throw InputError("data.augment does not apply to a step of your own");
}

Workload Syllabus::workload_for(const Job& job) const {
  Workload workload{job, plan};
  workload.identity = {{"training set", fingerprint(*data.train, samples)},
                       {"test set", fingerprint(*data.test, samples)}};
  for (const auto& [name, source] : {std::pair{"training set version", data.train.get()},
                                     {"test set version", data.test.get()}}) {
    if (const std::string version = source->get_version(); !version.empty())
      workload.identity[name] = version;
  }
  workload.evaluation_units = ceil_div(data.test->size(), kSourceUnitBatches * scoring_batch_size);
  return workload;
}

BatchReader::BatchReader(const Syllabus& syllabus, const Job& job)
    : syllabus_(syllabus),
      seed_(job.train.seed),
      sampler_(syllabus.plan, job.data.sampling, job.train.seed) {}

std::vector<Batch> BatchReader::read(const DeviceTask& task) {
  const Source& test = *syllabus_.data.test;
  const Range numbers = task.is_evaluation
                            ? part_of({0, ceil_div(test.size(), syllabus_.scoring_batch_size)},
                                      task.index, kSourceUnitBatches)
                            : syllabus_.plan.batches_of(task.index);
  std::vector<Batch> batches;
  for (uint64_t number = numbers.first; number < numbers.end(); ++number) {
    Batch& batch = batches.emplace_back(Batch{
        {}, !task.is_evaluation, mix(mix(seed_) + 2 * number + (task.is_evaluation ? 1 : 0))});
    if (task.is_evaluation) {
      const Range part = part_of({0, test.size()}, number, syllabus_.scoring_batch_size);
      for (uint64_t index = part.first; index < part.end(); ++index)
        batch.samples.push_back(test.read(index));
      continue;
    }
    std::vector<Pick> picks(syllabus_.plan.places_of(number).count);
    sampler_.pick(number, picks);
    for (const Pick& pick : picks) batch.samples.push_back(syllabus_.data.train->read(pick.image));
  }
  return batches;
}

}  // namespace troupe
