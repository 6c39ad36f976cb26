#include "runtime/job/job.h"

#include <algorithm>
#include <utility>

#include "runtime/job/sections.h"
#include "runtime/text/secrets.h"

namespace troupe {
namespace {

ClusterSettings read_cluster(const Setting& cluster) {
  cluster.allow({"workers", "shards", "threads", "shard_device", "timeout_seconds", "queue_mib"});
  ClusterSettings settings;
  cluster["workers"].read(settings.workers, 1, ClusterSettings::kMaxWorkers);
  cluster["shards"].read(settings.shards, 1, ClusterSettings::kMaxShards);
  if (const Setting threads = cluster["threads"]; !threads.is("auto"))
    threads.read(settings.threads, 1, 256);
  if (const Setting device = cluster["shard_device"]; device.is_given()) {
    settings.may_shard_on_gpu = device.choice({"auto", "cpu"}) == 0;
  }
  cluster["timeout_seconds"].read(settings.timeout_seconds, {1, 1e6});
  if (const Setting queue = cluster["queue_mib"]; queue.is_given()) {
    settings.queue_bytes = queue.whole(1, 1 << 20) << 20U;
  }
  return settings;
}

DataSettings read_data(const Setting& data) {
  if (!data.is_given()) data.refuse("is missing");
  if (data["format"].is_given() && !data["format"].is("idx") && !data["format"].is("npy")) {
    data["format"].choice({"idx", "csv", "tsv", "lists", "npy"});
    data["format"].refuse(
        "must be idx or npy for a list of layers; the others are for the models two_tower and "
        "click");
  }
  data.allow({"format", "dir", "train_images", "train_labels", "test_images", "test_labels",
              "shuffle", "augment", "source"});
  DataSettings settings;
  data["dir"].read(settings.files.folder);
  data["train_images"].read(settings.files.train.images);
  data["train_labels"].read(settings.files.train.labels);
  data["test_images"].read(settings.files.test.images);
  data["test_labels"].read(settings.files.test.labels);
  data["shuffle"].read(settings.sampling.shuffle);
  data["augment"].allow({"shift", "flip"});
  data["augment"]["shift"].read(settings.sampling.max_shift, 0, 1024);
  data["augment"]["flip"].read(settings.sampling.flip);
  return settings;
}

/// `optimizer: sgd` is short for `optimizer: {type: sgd}`, to which --set can add keys.
void expand_short_forms(Document& root) {
  const auto expand = [](Document& setting) {
    if (setting.kind != Document::Kind::scalar) return;
    Document type = std::exchange(
        setting, {.kind = Document::Kind::map, .key = setting.key, .origin = setting.origin});
    type.key = "type";
    setting.children.push_back(std::move(type));
  };
  for (Document& section : root.children) {
    if (section.key == "model") expand(section);
    if (section.key != "train" && section.key != "tables") continue;
    for (Document& setting : section.children) {
      if (setting.key == "optimizer" || setting.key == "schedule") expand(setting);
    }
  }
}

void read_period(const Setting& setting, std::optional<double>& period) {
  if (setting.is("end")) {
    period.reset();
  } else {
    setting.read(period, {.most = 1e9, .excludes_least = true});
  }
}

void read_keep_best(const Setting& in, EvalSettings& settings) {
  Objective& objective = settings.keep_best;
  if (in.is_map()) {
    in.allow({"metric", "direction"});
    objective.metric = in["metric"].text();
    objective.minimizes = in["direction"].choice({"minimize", "maximize"}) == 0;
    return;
  }
  objective.metric = in.text();
  objective.minimizes = objective.metric.ends_with("loss");
  const auto direction = settings.metrics.find_direction(objective.metric);
  if (direction == Metric::Direction::undeclared) {
    settings.is_direction_known = objective.minimizes || is_standard_score(objective.metric);
  } else if (direction) {
    objective.minimizes = direction == Metric::Direction::minimize;
  }
}

void read_eval(const Setting& eval, Job& job) {
  EvalSettings& settings = job.eval;
  const bool ranks =
      job.recommender && std::holds_alternative<TwoTowerSettings>(job.recommender->model);
  Names keys{"every", "keep_best", "patience"};
  for (const char* key : ranks ? std::vector{"top_k", "exclude_seen", "memory"}
                               : std::vector{"batch_size", "metrics"})
    keys.emplace_back(key);
  eval.allow(keys);
  read_period(eval["every"], settings.every_epochs);
  eval["batch_size"].read(settings.batch_size, 1, 1'000'000);
  if (eval.has("top_k")) settings.top_ks = read_top_ks(eval["top_k"]);
  eval["exclude_seen"].read(settings.excludes_seen);
  read_users_metrics(eval["metrics"], job);
  eval["memory"].read_bytes(settings.memory_bytes);

  if (eval.has("keep_best")) {
    if (!eval["keep_best"].is("none")) read_keep_best(eval["keep_best"], settings);
  } else if (job.recommender && job.recommender->files.validation.kind != Holdout::Kind::none) {
    settings.keep_best.metric =
        std::string(kValidationPrefix) +
        (ranks ? "recall@" + std::to_string(settings.top_ks.back()) : "loss");
    settings.keep_best.minimizes = !ranks;
  }
  eval["patience"].read(settings.patience, 1, 1'000'000);
  if (settings.patience && settings.keep_best.metric.empty())
    eval["patience"].refuse("needs a metric to watch: set data.validation, or eval.keep_best");
}

void list_terms(Document& document, Job& job) {
  for (const char* section : {"cluster", "model", "tables", "train", "eval", "actors"}) {
    if (const Document* setting = document.child(section)) flatten(*setting, section, job.terms);
  }
  // The rest of `data` is paths, or is part of the data's identity.
  Document* data = document.child("data");
  for (const std::string key : {"augment", "shuffle"}) {
    if (const Document* setting = data == nullptr ? nullptr : data->child(key))
      flatten(*setting, "data." + key, job.terms);
  }
  // These may differ from host to host. The data is compared by its content.
  std::erase_if(job.terms, [](const auto& term) {
    return term.first.starts_with("train.device") ||
           std::ranges::contains(
               std::array{"cluster.threads", "cluster.shard_device", "cluster.timeout_seconds",
                          "cluster.queue_mib", "model.onnx", "train.warm_start", "tables.memory",
                          "eval.memory"},
               term.first);
  });
  job.terms["cluster.workers"] = std::to_string(job.cluster.workers);
  job.terms["cluster.shards"] = std::to_string(job.cluster.shards);
}

void name_if_nameless(Document& document, const std::string& name) {
  if (document.child("name") == nullptr)
    document.children.insert(document.children.begin(), {Document::Kind::scalar, "name", name});
}

void read_training(const Setting& root, Job& job) {
  if (root["model"].has("two_tower") || root["model"].has("click")) {
    read_recommender(root, job);
    job.train.batch_size = job.eval.batch_size = 1024;
  } else {
    if (root["data"].has("source")) {
      read_users_source(root["data"], job);
    } else {
      job.data = read_data(root["data"]);
    }
    if (job.data.files.folder.empty() && !job.stores.empty() && !job.source)
      job.data.files.folder = job.stores[0].data;
    read_model(root["model"], job);
    if (job.step || job.source) {
      read_tables(root["tables"], root["train"]["optimizer"], job);
    } else if (root.has("tables")) {
      root["tables"].refuse("applies only to models with embedding tables");
    }
  }
  read_train(root["train"], job);
  if (job.step) job.train.devices = {DeviceChoice::cpu};
  read_users_actors(root["actors"], job);
  read_eval(root["eval"], job);
  root["checkpoint"].allow({"every_seconds", "keep"});
  if (const Setting interval = root["checkpoint"]["every_seconds"];
      root["checkpoint"].has("every_seconds") && !interval.is("auto")) {
    read_period(interval, job.checkpoint.every_seconds);
    job.checkpoint.is_automatic = false;
  }
  root["checkpoint"]["keep"].read(job.checkpoint.keep, 1, 10'000);
}

}  // namespace

void Job::set_run_format(int format) {
  run_format = format;
  if (format > 1) return;
  if (format_1_tables) tables = *format_1_tables;
  if (recommender) recommender->files.is_format_1 = true;
}

std::map<std::string, std::string> list_training_settings(Document job) {
  Job holder;
  list_terms(job, holder);
  std::erase_if(holder.terms, [](const auto& term) {
    return term.first.starts_with("cluster.") || term.first.starts_with("eval.") ||
           term.first.starts_with("actors.") || term.first == "train.epochs" ||
           term.first == "train.warm_start_last_checkpoint";
  });
  return std::move(holder.terms);
}

std::filesystem::path Job::results_place() const {
  const auto store =
      std::ranges::find_if(stores, [](const DataStore& one) { return !one.results.empty(); });
  return store == stores.end() ? "" : store->results;
}

std::vector<NodeName> ClusterSettings::nodes() const {
  std::vector<NodeName> names{{Role::coordinator}};
  for (int index = 0; index < shards; ++index) names.push_back({Role::shard, index});
  for (int index = 0; index < workers; ++index) names.push_back({Role::worker, index});
  return names;
}

Job read_job(const std::filesystem::path& file, const std::vector<std::string>& overrides,
             const Extensions& extensions) {
  Document document = load_document(file);
  name_if_nameless(document, file.stem());
  return read_job(std::move(document), overrides, extensions);
}

Job read_job(Document document, const std::vector<std::string>& overrides,
             const Extensions& extensions) {
  name_if_nameless(document, "job");
  expand_short_forms(document);
  for (const std::string& assignment : overrides) {
    override_setting(document, assignment);
    expand_short_forms(document);
  }
  const Setting root(&document, "", document.origin);
  Names keys{"name",        "description",
             "cluster",     "hit_rate",
             "checks",      "simulate",
             "version",     "cpus",
             "gpus",        "memory",
             "data_stores", "learners",
             "framework",   "evaluation_metrics",
             "gpu_type",    "storage"};
  if (!root.has("hit_rate"))
    keys.insert(keys.end(), {"data", "model", "tables", "train", "eval", "checkpoint", "actors"});
  root.allow(keys);

  for (const char* key : {"name", "description"}) {
    if (Document* label = document.child(key)) label->text = without_secrets(label->text);
  }
  Job job;
  job.name = root["name"].text();
  job.cluster = read_cluster(root["cluster"]);
  job.extensions = &extensions;
  job.folder = document.folder;
  read_resources(document, job);
  root.has("hit_rate") ? read_hit_rate(root["hit_rate"], job) : read_training(root, job);
  apply_gpus(root, job);
  job.checks = read_checks(root["checks"]);
  job.scenario = read_scenario(root["simulate"], job.cluster);
  list_terms(document, job);
  job.resolved_text = to_yaml(document);
  job.extensions = nullptr;
  return job;
}

}  // namespace troupe
