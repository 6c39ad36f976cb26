#include "runtime/training/assemble.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/cluster/remote_files.h"
#include "runtime/job/users_settings.h"
#include "runtime/onnx/layer.h"
#include "runtime/records/holdout.h"
#include "runtime/report/run_folder.h"
#include "runtime/text/display.h"
#include "runtime/training/workloads.h"

namespace troupe {
namespace {

/// Of the memory, for the embedding tables by default.
constexpr double kTableShare = 0.7;

/// Checkpoints keep these names and values, so a later version must write the same for the same
/// job.
Identity training_identity(const Job& job) {
  Identity identity{{"model", job.model_text},
                    {"optimizer", job.train.optimizer.name},
                    {"batch_size", std::to_string(job.train.batch_size)},
                    {"push_every", std::to_string(job.train.push_every)},
                    {"shuffle", job.data.sampling.shuffle ? "true" : "false"},
                    {"seed", std::to_string(job.train.seed)}};
  if (job.recommender || job.step || job.source) identity["table optimizer"] = job.tables.optimizer;
  return identity;
}

/// The kernel would kill the job without a word, and only once the pages are touched.
void require_host_memory(const Workload& workload) {
  const double least = memory_need(workload).of_model(workload.job.cluster);
  const auto installed = static_cast<double>(usable_memory_bytes());
  if (least <= installed) return;
  throw InputError(
      "{} parameters on {} workers need at least {:.1f} GiB of memory, and this machine has {:.1f}",
      workload.layout.trainable_count(), workload.job.cluster.workers, least / 0x1p30,
      installed / 0x1p30);
}

void require_allowed_memory(const Workload& workload, size_t allowed_bytes) {
  const MemoryNeed need = memory_need(workload);
  const double worker = need.worker + workload.step_bytes();
  const double least = std::max(need.shard, worker) + need.data;
  if (least <= allowed_bytes) return;
  throw InputError("`memory` gives each node {}, but a {} needs at least {}",
                   size_text(allowed_bytes), need.shard > worker ? "shard" : "worker",
                   size_text(least));
}

size_t table_budget(const Job& job, const Hosting& hosting) {
  if (job.tables.memory_bytes) return *job.tables.memory_bytes / job.cluster.shards;
  const size_t share = usable_memory_bytes() / hosting.neighbours.value_or(job.cluster.shards);
  return kTableShare * std::min(share, job.resources.memory_bytes.value_or(share));
}

void require_metric(const Workload& workload, const std::string& metric,
                    const std::string& origin) {
  const std::span names = workload.metric_names;
  if (std::ranges::contains(names, metric)) return;
  throw InputError("{}: this job has no metric `{}`; it has {}{}{}", origin, metric,
                   fmt::join(names.first(names.size() - 1), ", "), names.size() > 1 ? " and " : "",
                   names.back());
}

auto maker_for(const Job& job) {
  if (job.hit_rate) return hit_rate_workload;
  if (job.step) return step_workload;
  if (!job.recommender) return job.source ? source_workload : image_workload;
  return std::holds_alternative<ClickSettings>(job.recommender->model) ? click_workload
                                                                       : tower_workload;
}

}  // namespace

MemoryNeed memory_need(const Workload& workload) {
  double model = 0;
  for (const Segment segment : kSegments) model += workload.layout.bytes(segment, DType::f32);
  const Job& job = workload.job;
  // The shards' state and its copy for checkpoints, and a snapshot. A worker has a bf16 gradient.
  return {model * (2 * (1 + job.train.optimizer.states()) + 1) / job.cluster.shards, model / 2,
          static_cast<double>(workload.data_bytes)};
}

void Hosting::tell(std::string text, Notice::Level level) const {
  if (observer != nullptr) observer->on_notice({level, std::move(text)});
}

Intake::Listener Hosting::listener() const {
  if (observer == nullptr) return {};
  return {[this](double share) { observer->on_reading(share); },
          [this](const std::string& note) { tell(note); }};
}

void inherit_from_warm_start(Job& job, Hosting& hosting) {
  if (job.train.warm_start.empty()) return;
  job.train.warm_start = local_copy(job, job.train.warm_start, hosting.listener());
  if (!job.train.accepts_failed_warm_start)
    RunFolder(job.train.warm_start).require_not_failed("`train.warm_start_last_checkpoint: true`");
  if (job.recommender)
    hosting.inherited_catalogue = if_present(RunFolder(job.train.warm_start).catalogue());
}

void load_onnx(Job& job, const Hosting& hosting) {
  if (job.onnx_file.empty() || !job.model.layers.empty()) return;
  const onnx::TrainingRules rules{job.onnx_learned, job.allows_missing_parameters,
                                  job.run_format == 1};
  const onnx::Loaded loaded = onnx::load_into(job.model, job.onnx_file, rules, "model.onnx");
  job.model_text = fmt::format("{}, {}", loaded.text, job.model_text);
  if (!loaded.note.empty()) hosting.tell(loaded.note);
}

void resolve_precision(Job& job, const Hosting& hosting) {
  if (job.train.precision || job.train.wire) return;
  // The job may be meant for GPUs that this host lacks.
  const bool is_bf16 =
      std::ranges::contains(job.train.devices, DeviceChoice::cuda) ||
      DevicePool(job.cluster, job.train.devices, false).for_worker(0)->has_fast_bf16();
  job.train.precision = is_bf16 ? DType::bf16 : DType::f32;
  hosting.tell(
      fmt::format("train.precision is {}, as in a real run here", is_bf16 ? "bf16" : "fp32"));
}

void require_trainable(const Job& job, bool is_resumed) {
  require_unambiguous_targets(job.checks);
  if (is_resumed) return;
  if (job.recommender) require_disjoint_splits(job.recommender->files);
  if (!job.eval.is_direction_known) {
    throw InputError(
        "eval.keep_best: the metric `{0}` does not declare which values are better; override its "
        "get_direction, or write {{metric: {0}, direction: minimize}}, or maximize",
        job.eval.keep_best.metric);
  }
  const std::vector<Layer>& layers = job.model.layers;
  const auto last = std::ranges::find_last_if(layers, [](const Layer& layer) {
    return layer.text != "flatten" && layer.text != "dropout";
  });
  if (!last.empty() && last[0].text == "sigmoid" && job.model.loss != LossKind::squared_error)
    throw InputError("{}: the loss takes raw scores; remove the last `sigmoid`", last[0].origin);
}

Workload assemble(Job job, const Hosting& hosting) {
  fetch_inputs(job, hosting.listener());
  load_onnx(job, hosting);
  if (!job.cluster.threads && (hosting.neighbours || job.resources.cpus)) {
    const int share = automatic_threads(hosting.neighbours.value_or(job.cluster.workers));
    job.cluster.threads = std::min<double>(share, std::ceil(job.resources.cpus.value_or(share)));
  }
  const auto devices = std::make_shared<const DevicePool>(job.cluster, job.train.devices,
                                                          hosting.shares_memory, hosting.gpu_index);
  Workload workload = maker_for(job)(job, hosting, devices);
  std::ranges::for_each(job.users_settings, require_all_asked);
  if (!job.recommender) {
    workload.metric_names.append_range(job.eval.metrics.names());
    workload.make_scoreboard = [users = job.eval.metrics, others = workload.make_scoreboard] {
      return users.scoreboard(others());
    };
  }
  for (const Check& check : job.checks) {
    if (!check.passes_if_missing) require_metric(workload, check.metric, check.origin);
  }
  if (!job.eval.keep_best.metric.empty())
    require_metric(workload, job.eval.keep_best.metric, "eval.keep_best");
  if (hosting.has_arithmetic && hosting.is_on_this_machine && !hosting.neighbours &&
      !devices->has_shards_on_gpu())
    require_host_memory(workload);
  if (hosting.has_arithmetic && job.resources.memory_bytes)
    require_allowed_memory(workload, *job.resources.memory_bytes);
  for (const std::string& note : job.notes) hosting.tell(note);
  if (!devices->cpu_reason().empty()) {
    hosting.tell(fmt::format("using the CPU{}: {}",
                             job.resources.gpus > 0 ? ", although the job asks for `gpus`" : "",
                             devices->cpu_reason()),
                 job.resources.gpus > 0 ? Notice::Level::warning : Notice::Level::info);
  }

  if (!job.hit_rate) workload.identity.merge(training_identity(job));
  workload.table_budget_bytes = table_budget(job, hosting);
  workload.fills_cores = devices->fills_cores();
  workload.make_shard_backend = [devices](int shard) { return devices->for_shard(shard); };
  workload.initialize = [layout = workload.layout, seed = job.train.seed](const Stretch& stretch) {
    if (stretch.plane.index == 0)
      layout.initialize(seed, stretch.plane.segment, stretch.first, stretch.numbers.as<float>());
  };
  return workload;
}

}  // namespace troupe
