#include "runtime/cluster/launch_files.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/cluster/launcher.h"
#include "runtime/text/display.h"

namespace troupe {
namespace {

using namespace fmt::literals;

constexpr const char* kSbatch = R"(#!/usr/bin/env bash
{requests}
[[ -e {key} ]] || {program} keygen {key}
command=({command})
options=(--no-kill --kill-on-bad-exit=0 --wait=0 --cpus-per-task={cpus})

# A node that is killed starts again, and only the coordinator's status counts.
# shellcheck disable=SC2016
node='trap : TERM
for _ in $(seq 20); do
  "$@"
  status=$?
  ((status == 137)) || break
done
((SLURM_PROCID > 0)) || exit "$status"'

trap : TERM
{steps})";

constexpr const char* kOneStep = R"(srun "${options[@]}" bash -c "$node" node "${command[@]}"
)";

constexpr const char* kHeterogeneousSteps =
    R"sh(command+=(--coordinator "$SLURMD_NODENAME:$((20000 + SLURM_JOB_ID * 31 % 10000))")
srun --het-group=1 "${options[@]}" bash -c "$node" node "${command[@]}" --role worker &
# shellcheck disable=SC2016
role='if ((SLURM_PROCID > 0)); then set -- "$@" shard; else set -- "$@" coordinator; fi'
srun --het-group=0 "${options[@]}" bash -c "$role; $node" node "${command[@]}" --role
)sh";

constexpr const char* kManifests = R"(apiVersion: v1
kind: ConfigMap
metadata: {{name: {name}-job}}
data:
  job.yaml: {job}
---
apiVersion: v1
kind: Service
metadata: {{name: "{name}"}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{job-name: "{name}"}}
)";

constexpr const char* kJobManifest = R"(---
apiVersion: batch/v1
kind: Job
metadata: {{name: "{job_name}"}}
spec:
  completionMode: Indexed
  completions: {tasks}
  parallelism: {tasks}
  backoffLimit: {retries}
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{{type: DisruptionTarget, status: "True"}}]
      - action: FailJob
        onExitCodes: {{operator: In, values: [1, 2]}}
  template:
    spec:
      subdomain: "{name}"
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      containers:
        - name: troupe
          image: {image}
          command: [troupe, node, /etc/troupe/job/job.yaml]
          args: [--key, /etc/troupe/key/key, --coordinator, "{name}-0.{name}:{port}", {arguments}]
          env:
            - {{name: TROUPE_IMAGE, value: {image}}}
            - name: JOB_UID
              valueFrom: {{fieldRef: {{fieldPath: "metadata.labels['controller-uid']"}}}}
          # For S3: a Secret with the AWS variables.
          envFrom: [{{secretRef: {{name: {name}-s3, optional: true}}}}]
          resources: {resources}
          volumeMounts:
            - {{name: key, mountPath: /etc/troupe/key, readOnly: true}}
            - {{name: job, mountPath: /etc/troupe/job, readOnly: true}}
{mount}      volumes:
        - {{name: key, secret: {{secretName: {name}-key, defaultMode: 256}}}}
        - {{name: job, configMap: {{name: {name}-job}}}}
{volume})";

/// A DNS label, which also needs no quotes anywhere.
std::string label_for(const std::string& name) {
  std::string label;
  for (const unsigned char letter : name.substr(0, 40)) {
    if (std::isalnum(letter) != 0) {
      label += static_cast<char>(std::tolower(letter));
    } else if (!label.empty() && label.back() != '-') {
      label += '-';
    }
  }
  if (label.empty() || std::isdigit(label[0]) != 0) label.insert(0, "job-");
  if (label.back() == '-') label.pop_back();
  return label;
}

/// YAML reads JSON.
std::string json_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// Nodes that ask for the same resources. Only workers use GPUs.
struct TaskGroup {
  int task_count = 0;
  int gpu_count = 0;
};

std::vector<TaskGroup> list_task_groups(const Job& job) {
  const int server_count = 1 + job.cluster.shards;
  if (job.resources.gpus == 0) return {{server_count + job.cluster.workers}};
  return {{server_count}, {job.cluster.workers, job.resources.gpus}};
}

std::string format_job_manifest(const Job& job, const KubernetesOptions& options,
                                const TaskGroup& group) {
  nlohmann::json limits = nlohmann::json::object();
  if (job.resources.cpus)
    limits["cpu"] = fmt::format("{:.0f}m", std::ceil(*job.resources.cpus * 1000));
  if (job.resources.memory_bytes) limits["memory"] = std::to_string(*job.resources.memory_bytes);
  const bool is_workers = group.gpu_count > 0;
  if (is_workers) limits["nvidia.com/gpu"] = group.gpu_count;
  // Kubernetes expands $(NAME).
  const std::string out = absl::StrReplaceAll(options.out, {{"$", "$$"}}) +
                          (options.appends_job_id ? "-$(JOB_UID)" : "");
  const std::string name = label_for(job.name);
  const bool has_volume = !options.volume.empty();
  return fmt::format(
      fmt::runtime(kJobManifest), "name"_a = name,
      "job_name"_a = name + (is_workers ? "-workers" : ""), "tasks"_a = group.task_count,
      "retries"_a = 20 * group.task_count, "image"_a = json_text(options.image),
      "port"_a = kUsualPort,
      "arguments"_a = is_workers ? "--role, worker" : "--out, " + json_text(out),
      "resources"_a = json_text({{"limits", limits}}),
      "mount"_a = has_volume ? "            - {name: data, mountPath: /data}\n" : "",
      "volume"_a =
          has_volume
              ? fmt::format("        - {{name: data, persistentVolumeClaim: {{claimName: {}}}}}\n",
                            json_text(options.volume))
              : "");
}

}  // namespace

std::string sbatch_script(const Job& job, const SlurmOptions& options) {
  const Resources& resources = job.resources;
  const double cpus = std::ceil(resources.cpus.value_or(job.cluster.threads.value_or(1)));
  std::string requests;
  for (const TaskGroup& group : list_task_groups(job)) {
    if (!requests.empty()) requests += "#SBATCH hetjob\n";
    requests += fmt::format(
        "#SBATCH --job-name={}\n#SBATCH --ntasks={}\n#SBATCH --cpus-per-task={}\n#SBATCH "
        "--no-kill\n",
        label_for(job.name), group.task_count, cpus);
    if (group.gpu_count > 0)
      requests += fmt::format("#SBATCH --gpus-per-task={}\n", group.gpu_count);
    if (resources.memory_bytes)
      requests += fmt::format("#SBATCH --mem-per-cpu={:.0f}M\n",
                              std::ceil(*resources.memory_bytes / cpus / 0x1p20));
  }
  std::string command;
  for (const std::string& word : options.command) command += shell_word(word) + " ";
  command +=
      "--out " + shell_word(options.out) + (options.appends_job_id ? R"(-"$SLURM_JOB_ID")" : "");
  return fmt::format(fmt::runtime(kSbatch), "requests"_a = requests, "cpus"_a = cpus,
                     "program"_a = shell_word(options.command.at(0)),
                     "key"_a = shell_word(options.key_file), "command"_a = command,
                     "steps"_a = resources.gpus > 0 ? kHeterogeneousSteps : kOneStep);
}

std::string format_secret_commands(const Job& job, const std::string& key_file) {
  return fmt::format(R"(kubectl create secret generic {0}-key --from-file=key={1} && )"
                     R"(kubectl patch secret {0}-key --patch '{{"immutable": true}}')",
                     label_for(job.name), shell_word(key_file));
}

std::string kubernetes_manifests(const Job& job, const KubernetesOptions& options) {
  std::string text = fmt::format(fmt::runtime(kManifests), "name"_a = label_for(job.name),
                                 "job"_a = json_text(job.resolved_text));
  for (const TaskGroup& group : list_task_groups(job))
    text += format_job_manifest(job, options, group);
  return text;
}

}  // namespace troupe
