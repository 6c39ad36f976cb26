#pragma once

#include "runtime/job/job.h"

// What a scheduler needs to start a job's nodes.
namespace troupe {

struct SlurmOptions {
  std::vector<std::string> command;  ///< Of one node, without --out.
  std::string key_file;              ///< The script makes it if it is missing.
  std::string out;
  bool appends_job_id = false;  ///< To `out`, so that each submission has its own.
};
std::string sbatch_script(const Job& job, const SlurmOptions& options);

struct KubernetesOptions {
  std::string image;
  std::string out;
  std::string volume;           ///< A claim to mount at /data, if not empty.
  bool appends_job_id = false;  ///< To `out`, so that each Job object has its own.
};
/// The commands that make the Secret to which the manifests refer.
std::string format_secret_commands(const Job& job, const std::string& key_file);
std::string kubernetes_manifests(const Job& job, const KubernetesOptions& options);

}  // namespace troupe
