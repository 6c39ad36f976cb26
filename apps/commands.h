#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/job/node_name.h"
#include "runtime/net/key.h"

// Each command returns its exit status, or throws.
namespace troupe {

struct Extensions;
struct Job;

struct RunOptions {
  std::string job_file;
  std::vector<std::string> overrides;
  std::string out;
  std::string mode = "threads";
  bool resume = false;
  bool timeline = false;
};
int run_command(const RunOptions& options, const Extensions& extensions);
/// The same for a job that is already read.
int run_here(Job job, const RunOptions& options);

int validate_command(const RunOptions& options, const Extensions& extensions);

struct InitOptions {
  std::string kind = "classifier";
  std::string file = "job.yaml";
};
/// Commented job files, by the kind of model.
const std::map<std::string, std::string>& job_templates();
int init_command(const InitOptions& options);

struct CheckOptions {
  std::string folder;
  std::string checks_file;
  std::string out;
};
int check_command(const CheckOptions& options);

struct ReportOptions {
  std::vector<std::string> folders;
  std::string out;
};
int report_command(const ReportOptions& options);

struct SecurityOptions {
  std::string key_file;
  bool is_insecure = false;
};
/// Throws InputError unless there is a key, or the user wants none.
std::optional<Key> key_for(const SecurityOptions& options);
int keygen_command(const std::string& file);

struct NodeOptions {
  RunOptions run;
  SecurityOptions security;
  std::optional<Role> role;
  int index = -1;
  std::string coordinator;
  std::string bind;
  std::string advertise;
};
int node_command(const NodeOptions& options, const Extensions& extensions);

struct StatusOptions {
  std::string coordinator;
  SecurityOptions security;
  bool is_json = false;
};
int status_command(const StatusOptions& options);

struct LaunchOptions {
  std::string scheduler;
  std::string job_file;
  std::vector<std::string> overrides;
  std::string key_file;
  std::string out;
  std::string image = "troupe:latest";
  std::string volume;
};
int launch_command(const LaunchOptions& options, const Extensions& extensions);

struct HitRateOptions {
  RunOptions run;
  std::map<std::string, std::string> settings;  ///< These two are by key. Empty ones are not given.
  std::map<std::string, std::string> cluster;
  std::vector<size_t> top_ks;
};
int hit_rate_command(const HitRateOptions& options);

/// The flag with which a command takes the model of a run that failed.
inline constexpr const char* kLastCheckpointFlag = "--last-checkpoint";

struct ExportOptions {
  std::string run_folder;
  std::string embeddings;
  std::string onnx;
  std::string format = "easyrec";
  bool accepts_failed_run = false;
};
int export_command(const ExportOptions& options, const Extensions& extensions);

struct PredictOptions {
  std::string model;
  std::vector<std::string> inputs;
  std::string out;
  std::string device = "cpu";
  bool accepts_failed_run = false;
};
int predict_command(const PredictOptions& options, const Extensions& extensions);

struct RecommendOptions {
  std::string run_folder;
  std::vector<std::string> users;  ///< None stands for all.
  size_t top_k = 10;
  bool includes_seen = false;
  std::string out;
  bool accepts_failed_run = false;
};
int recommend_command(const RecommendOptions& options, const Extensions& extensions);

/// One process of `--mode processes`.
struct ChildOptions {
  std::string out;
  std::string sockets;
  NodeName name;
  uint64_t identity = 0;  ///< A hash of what the parent loaded.
  int parent = 0;
  bool timeline = false;
};
int child_command(const ChildOptions& options, const Extensions& extensions);

struct EvalOptions {
  std::string run_folder;
  std::vector<std::string> overrides;
  bool accepts_failed_run = false;
};
int eval_command(const EvalOptions& options, const Extensions& extensions);

struct SweepOptions {
  std::string job_file;
  std::vector<std::string> overrides;
  std::vector<int> workers{1, 2, 4, 8, 16, 32, 64};
  std::vector<int> shards{1, 2, 4, 8};
  int steps = 50;
  std::string out;
};
int sweep_command(const SweepOptions& options, const Extensions& extensions);

int doctor_command();

}  // namespace troupe
