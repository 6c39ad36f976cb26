#include "runtime/training/warm_start.h"

#include <fmt/format.h>

#include <set>

#include "runtime/checkpoint/row_files.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/report/run_folder.h"
#include "runtime/store/local_store.h"
#include "runtime/training/saved_model.h"

namespace troupe {

WarmStart::WarmStart(const Workload& workload, Observer& observer) : workload_(workload) {
  const std::string folder = workload.job.train.warm_start;
  const auto warn = [&](const std::string& text) {
    observer.on_notice({Notice::Level::warning, text});
  };
  earlier_ =
      find_model(folder, warn, [&](const Store& store, const Manifest& manifest) {
        if (!workload.tables.empty()) verify(store, manifest);
        if (workload.job.recommender && manifest.identity.at("model") != workload.job.model_text)
          row_mappings_ = map_input_rows(workload, RunFolder(folder).job_file());
        load(store, manifest);
      }).manifest;
  std::vector<std::string> fresh;
  for (const Parameter& parameter : workload.layout.parameters()) {
    if (find_source(earlier_, parameter) != nullptr) continue;
    if (parameter.is_frozen) {
      throw InputError("{} is frozen, but {} has no such parameter of shape {}", parameter.name,
                       folder, to_string(parameter.shape));
    }
    fresh.push_back(parameter.name);
  }
  for (const Table& table : workload.tables) {
    if (!find_saved(earlier_, table)) fresh.push_back("table " + table.name);
  }
  if (fresh.size() == workload.layout.parameters().size() + workload.tables.size())
    throw InputError("no parameter in {} has the name and shape of one of this model's", folder);
  std::set<std::string> new_features;
  for (const auto& [name, mapping] : row_mappings_) new_features.insert_range(mapping.new_features);
  for (const std::string& feature : new_features)
    fresh.push_back(fmt::format("the weights of `{}`", feature));
  observer.on_notice({Notice::Level::info,
                      fmt::format("warm start from {}{}{}", folder,
                                  fresh.empty() ? "" : ", except for ", fmt::join(fresh, ", "))});
}

/// A recommender goes on learning from day to day. Other models are fine-tuned afresh.
bool WarmStart::keeps_states(const Manifest& manifest) const {
  return !workload_.tables.empty() &&
         manifest.identity.at("optimizer") == workload_.identity.at("optimizer");
}

const Parameter* WarmStart::find_source(const Manifest& manifest,
                                        const Parameter& parameter) const {
  Parameter earlier = parameter;
  if (const auto found = row_mappings_.find(parameter.name); found != row_mappings_.end())
    earlier.shape[0] = static_cast<int64_t>(found->second.earlier_row_count);
  return find_saved(manifest, earlier);
}

void WarmStart::load_mapped_rows(const Store& store, const Manifest& manifest,
                                 const Parameter& parameter, const Stretch& stretch) const {
  const Parameter* source = find_source(manifest, parameter);
  if (source == nullptr) return;
  Layout source_layout;
  source_layout.add(*source);
  const Stretch saved{stretch.plane, 0,
                      Buffer::allocate(source_layout.bytes(source->segment, DType::f32))};
  load_stretch(store, manifest, source_layout, saved);
  const auto& earlier_rows = row_mappings_.at(parameter.name).earlier_rows;
  const size_t row_width = parameter.size() / earlier_rows.size();
  for (size_t row = 0; row < earlier_rows.size(); ++row) {
    float* target = &stretch.numbers.as<float>()[parameter.offset + row * row_width];
    // A new feature must not disturb what the model has learnt.
    if (!earlier_rows[row] && parameter.segment == kWeights) std::fill_n(target, row_width, 0);
    if (earlier_rows[row])
      std::copy_n(&saved.numbers.as<float>()[*earlier_rows[row] * row_width], row_width, target);
  }
}

void WarmStart::load(const Store& store, const Manifest& manifest) {
  const Layout& layout = workload_.layout;
  Manifest unmapped_manifest = manifest;
  std::erase_if(unmapped_manifest.parameters,
                [&](const Parameter& saved) { return row_mappings_.contains(saved.name); });
  stretches_.clear();
  for (const Segment segment : kSegments) {
    for (int plane = 0; plane < plane_count(segment, workload_.job.train.optimizer.states());
         ++plane) {
      const Stretch& stretch = stretches_.emplace_back(
          Plane{segment, plane}, 0, Buffer::allocate(layout.bytes(segment, DType::f32)));
      workload_.initialize(stretch);
      if (plane > 0 && !keeps_states(manifest)) continue;
      load_stretch(store, unmapped_manifest, layout, stretch);
      for (const Parameter& parameter : layout.parameters()) {
        if (parameter.segment == segment && row_mappings_.contains(parameter.name))
          load_mapped_rows(store, manifest, parameter, stretch);
      }
    }
  }
}

/// The files stay as they are: a shard takes from them the tables and states that fit the job.
ShardFile WarmStart::copy_rows(const ShardFile& from, Store& store, const std::string& name) const {
  ShardFile file{.name = name, .updates = keeps_states(earlier_) ? from.updates : 0};
  if (workload_.tables.empty()) return file;
  const auto source = open_local_store(RunFolder(workload_.job.train.warm_start).checkpoints());
  const Buffer room = Buffer::reserve(kRowFileBytes);
  for (uint32_t index = 0; index < from.row_files.size(); ++index)
    write_rows(store, read_rows(*source, earlier_, from, index, room), earlier_.tables, file);
  return file;
}

void WarmStart::save(Store& store) const {
  Checkpoint start{checkpoint_name(0, 0)};
  start.manifest = {.identity = workload_.identity,
                    .parameters = workload_.layout.parameters(),
                    .step_leases = static_cast<uint32_t>(workload_.job.cluster.workers),
                    .tables = earlier_.tables};
  const size_t shards = workload_.tables.empty() ? 1 : earlier_.files.size();
  for (size_t shard = 0; shard < shards; ++shard) {
    const ShardFile rows =
        copy_rows(earlier_.files[shard], store, shard_file_name(start.name, shard));
    start.manifest.files.push_back(finish_shard_file(
        store, rows, std::span(stretches_).first(shard == 0 ? stretches_.size() : 0)));
  }
  publish_manifest(store, start);
}

}  // namespace troupe
