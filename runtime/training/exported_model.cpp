#include "runtime/training/exported_model.h"

#include "runtime/models/model.h"
#include "runtime/onnx/export.h"
#include "runtime/onnx/model.h"
#include "runtime/training/saved_model.h"
#include "runtime/training/workloads.h"

namespace troupe {
namespace {

/// In the order of axes that the file gave them in.
std::map<std::string, Buffer> values_as_given(const Layout& layout, const Values& values) {
  std::map<std::string, Buffer> given;
  for (const Parameter& parameter : layout.parameters()) {
    const Strided places = parameter.given_places();
    const float* from =
        values.segments[parameter.segment].as<const float>().data() + parameter.offset;
    const Buffer& to = given[parameter.name] = Buffer::allocate(parameter.size() * sizeof(float));
    for (size_t i = 0; i < parameter.size(); ++i) to.as<float>()[places.at(i)] = from[i];
  }
  return given;
}

TensorType samples_of(const RunFolder& folder) {
  const Checkpoint found =
      find_model(folder.path(), [](const std::string&) {}, [](const auto&...) {});
  return described_samples(found.manifest.identity.at("training set"));
}

Model model_of(const Job& job, const TensorType& samples) {
  return {job.model, samples, static_cast<int64_t>(job.train.batch_size),
          job.source ? Model::Feed::values : Model::Feed::picks};
}

}  // namespace

std::pair<Layout, std::vector<Table>> holdings_of_users_model(const RunFolder& folder,
                                                              const Job& job) {
  if (job.step) return declared_by_step(job);
  if (!job.source || !job.onnx_file.empty()) return {};
  return {Layout(), model_of(job, samples_of(folder)).tables()};
}

std::string exported_model(const RunFolder& folder, Job job, const Warn& warn) {
  if (job.hit_rate || job.step)
    throw InputError("the job of {} has no graph", folder.path().string());
  load_onnx(job);
  // The rows are left out: they become inputs.
  const auto values_of = [&](const Layout& layout) {
    return SavedModel(folder.path(), job, layout, {}, warn).shares()->front().values;
  };
  const auto export_of = [&](const auto& model, bool scales_bytes) {
    return onnx::export_graph([&](int64_t size) { return model.serving_graph(size); },
                              model.layout(), values_of(model.layout()), scales_bytes);
  };
  if (job.recommender) {
    if (const auto* click = std::get_if<ClickSettings>(&job.recommender->model))
      return export_of(ClickModel(*click), false);
    return export_of(TwoTower(std::get<TwoTowerSettings>(job.recommender->model)), false);
  }
  const TensorType samples = samples_of(folder);
  const Model model = model_of(job, samples);
  const bool scales_bytes = model.input_factor(samples) != 1;
  if (job.onnx_file.empty()) return export_of(model, scales_bytes);
  return onnx::trained_copy(job.onnx_file, job.run_format == 1,
                            values_as_given(model.layout(), values_of(model.layout())),
                            scales_bytes);
}

}  // namespace troupe
