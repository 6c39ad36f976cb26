#include "runtime/training/saved_model.h"

#include <ranges>

#include "runtime/checkpoint/row_files.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/report/run_folder.h"
#include "runtime/store/local_store.h"

namespace troupe {

Checkpoint find_model(const std::filesystem::path& run_folder, const Warn& warn,
                      const std::function<void(const Store&, const Manifest&)>& inspect) {
  const auto store = open_local_store(RunFolder(run_folder).checkpoints());
  std::optional<Checkpoint> best;
  const auto newest = newest_sound_checkpoint(*store, warn, [&](const Checkpoint& checkpoint) {
    const std::string name = checkpoint.manifest.best.value_or(Best{checkpoint.name}).checkpoint;
    if (name != checkpoint.name) try {
        best = open_checkpoint(*store, name);
        return inspect(*store, best->manifest);
      } catch (const DamagedCheckpoint& error) {
        best.reset();
        warn(fmt::format("the best checkpoint, {}, is damaged: {}; using {}", name, error.what(),
                         checkpoint.name));
      }
    inspect(*store, checkpoint.manifest);
  });
  if (!newest)
    throw InputError("{} is not the folder of a run with a checkpoint", run_folder.string());
  return best.value_or(*newest);
}

SavedModel::SavedModel(const std::filesystem::path& run_folder, const Job& job,
                       const Layout& layout, const std::vector<Table>& tables, const Warn& warn) {
  Values values;
  checkpoint_ = find_model(run_folder, warn, [&](const Store& store, const Manifest& manifest) {
    if (const std::string& model = manifest.identity.at("model"); model != job.model_text)
      throw InputError("the checkpoint's model is `{}`, not `{}`", model, job.model_text);
    for (const Parameter& parameter : layout.parameters()) {
      if (find_saved(manifest, parameter) != nullptr) continue;
      throw InputError("this data needs {} to be {}, and the checkpoint's is not", parameter.name,
                       to_string(parameter.shape));
    }
    for (const Segment segment : kSegments) {
      values.segments[segment] = Buffer::allocate(layout.bytes(segment, DType::f32));
      load_stretch(store, manifest, layout, {{segment}, 0, values.segments[segment]});
    }
    // The default optimizer's states take next to no memory.
    load_rows(store, manifest, 0, 1,
              rows_.emplace(tables, TableSettings{}, 0, std::numeric_limits<size_t>::max()));
  });
  shares_ = std::make_shared<const std::vector<Share>>(1, Share{values});
}

Shares SavedModel::rows(const std::vector<RowKeys>& keys) {
  return std::make_shared<const std::vector<Share>>(
      1, Share{.rows = rows_->read(keys.at(0), RowStore::Reader::scoring)});
}

void SavedModel::read_rows(uint32_t table, std::span<const uint64_t> keys,
                           const std::function<void(size_t, std::span<const float>)>& take) {
  constexpr size_t kKeysAtOnce = 4096;
  const size_t width = rows_->tables()[table].width;
  size_t index = 0;
  for (const std::span part : std::views::chunk(keys, kKeysAtOnce)) {
    RowKeys wanted{std::vector<uint32_t>(rows_->tables().size()),
                   Buffer::copy_of(std::as_bytes(part))};
    wanted.counts[table] = part.size();
    const Buffer rows = rows_->read(wanted, RowStore::Reader::scoring);
    for (size_t i = 0; i < part.size(); ++i)
      take(index++, rows.as<const float>().subspan(i * width, width));
  }
}

void SavedModel::serve(RowRequest request,
                       const std::function<std::optional<RowRequest>(const DeviceTask&)>& step) {
  for (std::optional next = std::move(request); next;)
    next = step({.shares = shares_,
                 .rows = next->keys.empty() ? nullptr : rows(next->keys),
                 .memo = next->memo});
}

}  // namespace troupe
