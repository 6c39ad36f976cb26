#pragma once

#include <troupe/extensions.h>

#include <filesystem>
#include <map>
#include <optional>

#include "runtime/data/dataset.h"
#include "runtime/data/sampler.h"
#include "runtime/eval/check.h"
#include "runtime/eval/users_metrics.h"
#include "runtime/graph/updates/update_rule.h"
#include "runtime/job/document.h"
#include "runtime/job/scenario.h"
#include "runtime/models/click.h"
#include "runtime/models/two_tower.h"
#include "runtime/params/schedule.h"
#include "runtime/records/embeddings.h"
#include "runtime/retrieval/item_block.h"
#include "runtime/store/s3_client.h"

// A job file's settings, with their defaults. docs/job-file.md says what each means. An empty
// optional stands for `auto`.
namespace troupe {

enum class Consistency : uint8_t { async, sync, ssp };
enum class DeviceChoice : uint8_t { automatic, cpu, cuda };

struct ClusterSettings {
  static constexpr int kMaxWorkers = 4096;
  static constexpr int kMaxShards = 1024;

  int workers = 2;
  int shards = 1;
  std::optional<int> threads;
  bool may_shard_on_gpu = true;
  double timeout_seconds = 600;
  size_t queue_bytes = size_t{64} << 20U;

  /// The coordinator, then the shards, then the workers.
  std::vector<NodeName> nodes() const;
};

struct DataSettings {
  IdxFiles files;
  Sampling sampling;
};

struct OptimizerSettings {
  std::string name = "adam";
  UpdateRule rule = Adam{};
  double rate = 0.001;
  std::function<std::unique_ptr<Optimizer>()>
      make_users;  ///< If set, it takes the place of `rule`.
  int users_states = 0;

  int states() const { return make_users ? users_states : state_count(rule); }
};

struct TrainSettings {
  uint64_t epochs = 1;
  uint64_t max_batches = 0;
  uint64_t batch_size = 64;
  uint64_t seed = 0;
  OptimizerSettings optimizer;
  Schedule schedule;
  std::optional<double> clip_norm;

  Consistency consistency = Consistency::async;
  uint32_t slack = 2;
  std::optional<uint32_t> max_staleness;
  std::optional<uint32_t> merge;
  uint64_t push_every = 1;
  bool overlap = false;

  std::optional<DType> precision;
  bool allows_tf32 = false;  ///< With a `precision` of f32.
  std::optional<DType> wire;
  std::vector<DeviceChoice> devices{DeviceChoice::automatic};
  std::filesystem::path warm_start;
  bool accepts_failed_warm_start = false;
};

struct EvalSettings {
  std::optional<double> every_epochs = 1;  ///< Nothing: only at the end.
  uint64_t batch_size = 100;
  Objective keep_best;
  bool is_direction_known = true;  ///< That of `keep_best`.
  std::optional<size_t> patience;
  UsersMetrics metrics;

  std::vector<size_t> top_ks{20};  ///< Ascending.
  bool excludes_seen = true;
  size_t memory_bytes = size_t{1} << 30U;  ///< For the items that a worker keeps between searches.
};

struct CheckpointSettings {
  static constexpr double kMinAutomaticSeconds = 5;
  static constexpr double kMaxAutomaticSeconds = 60;

  std::optional<double> every_seconds = kMinAutomaticSeconds;  ///< Nothing: only at the end.
  /// Whether `every_seconds` is only the first interval, and later ones follow the cost of a save.
  bool is_automatic = true;
  size_t keep = 3;
};

struct Recommender {
  RecordFiles files;
  std::variant<TwoTowerSettings, ClickSettings> model;
};

struct HitRate {
  EmbeddingFiles files;
  Similarity similarity = Similarity::inner_product;
};

/// One of a program's extensions, with its settings.
template <class Signature>
struct UsersPart {
  std::string who;  ///< As "the source `clicks`".
  std::function<Signature> make;
};

struct ActorSettings {
  std::string name;
  NodeName node;
  std::function<std::unique_ptr<Actor>()> make;
};

/// What each node may use, and what a scheduler should give it.
struct Resources {
  std::optional<double> cpus;
  int gpus = 0;
  std::optional<size_t> memory_bytes;
};

struct DataStore {
  std::filesystem::path data;  ///< These two are folders or s3:// paths, or empty.
  std::filesystem::path results;
  S3Access access;
};

/// The variable that a data store's password comes from, if the job file has none.
std::string password_variable(size_t store);

/// Raise it when a default changes, so that stored runs keep the defaults that they began with.
inline constexpr int kRunFormat = 2;

struct Job {
  std::string name;
  ClusterSettings cluster;
  DataSettings data;
  LayerList model;
  std::string model_text;  ///< The same for any two ways of writing one model.
  TrainSettings train;
  EvalSettings eval;
  CheckpointSettings checkpoint;
  std::vector<Check> checks;
  Scenario scenario;

  /// Either of these takes the place of `model` and of `data.files`.
  std::optional<Recommender> recommender;
  std::optional<HitRate> hit_rate;
  TableSettings tables;
  std::optional<TableSettings> format_1_tables;  ///< If those differ.

  /// Its model becomes the one layer of `model` when the job is assembled.
  std::filesystem::path onnx_file;
  std::vector<std::string> onnx_learned;  ///< Initializers that learn, whatever the file suggests.
  bool allows_missing_parameters = false;
  std::optional<UsersPart<StepFunction(Declarations&)>> step;  ///< In place of `model`.
  std::optional<UsersPart<Data()>> source;                     ///< In place of `data.files`.
  std::vector<ActorSettings> actors;
  std::vector<Settings> users_settings;
  const Extensions* extensions = nullptr;  ///< Only while the job is read.

  Resources resources;
  std::vector<DataStore> stores;
  std::filesystem::path events_folder = "tensorboard";  ///< If it is relative, in the run's folder.

  std::filesystem::path folder;    ///< That of the job file.
  std::vector<std::string> notes;  ///< About settings that have no effect.

  /// A job file that gives this job from any folder, with no overrides, and without passwords.
  std::string resolved_text;
  /// The settings, as written, in which all hosts of a job must agree.
  std::map<std::string, std::string> terms;

  int run_format = kRunFormat;

  /// Applies the defaults of the stored run that the job belongs to.
  void set_run_format(int format);
  /// Where a data store wants results; empty if none does.
  std::filesystem::path results_place() const;
};

/// Reads a job file, with overrides written as "train.epochs=3". Throws InputError, with the file
/// and line, for anything unknown, of the wrong type or out of range.
Job read_job(const std::filesystem::path& file, const std::vector<std::string>& overrides,
             const Extensions& extensions = {});
Job read_job(Document document, const std::vector<std::string>& overrides,
             const Extensions& extensions = {});

/// The settings that decide what `job`'s model learns, as written, by their paths.
std::map<std::string, std::string> list_training_settings(Document job);

/// The `checks` of a job file or of GradientCI's, or a file that has only their entries.
std::vector<Check> read_checks_file(const std::filesystem::path& file);

}  // namespace troupe
