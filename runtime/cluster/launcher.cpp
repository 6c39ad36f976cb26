#include "runtime/cluster/launcher.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <nlohmann/json.hpp>

namespace troupe {
namespace {

using nlohmann::json;

int number_in(const Variables& variables, const std::string& name) {
  const std::string text = variables(name).value_or("");
  if (int number = 0; absl::SimpleAtoi(text, &number) && number >= 0) return number;
  throw InputError("{} must be a whole number, not `{}`", name, text);
}

/// Rank 0 coordinates, the shards follow, and all further ranks are workers.
Placement by_rank(const std::string& launcher, int rank, int size, const ClusterSettings& cluster) {
  const int workers = size - 1 - cluster.shards;
  if (workers < 1 || workers > ClusterSettings::kMaxWorkers || rank >= size) {
    throw InputError(
        "{} started {} processes, but the job needs one to coordinate, {} for shards, and from 1 "
        "to {} workers",
        launcher, std::max(size, rank + 1), cluster.shards, ClusterSettings::kMaxWorkers);
  }
  NodeName name{Role::worker, rank - 1 - cluster.shards};
  if (rank <= cluster.shards)
    name = rank == 0 ? NodeName{Role::coordinator} : NodeName{Role::shard, rank - 1};
  return {.launcher = launcher, .nodes = {name}, .workers = workers, .shards = cluster.shards};
}

Placement under_slurm(const ClusterSettings& cluster, const Variables& variables) {
  Placement placement = by_rank("srun", number_in(variables, "SLURM_PROCID"),
                                number_in(variables, "SLURM_STEP_NUM_TASKS"), cluster);
  // The first host of "n[01-04,7],m5" is n01.
  std::string first = variables("SLURM_STEP_NODELIST").value_or("");
  for (size_t open = 0;
       (open = first.find('[')) < first.find(',') && first.find(']', open) != first.npos;) {
    const size_t end = first.find_first_of(",-]", open);
    first.replace(open, first.find(']', open) + 1 - open, first.substr(open + 1, end - open - 1));
  }
  first = first.substr(0, first.find(','));
  // Jobs that share a host must not share a port.
  const auto id = [&](const char* name) -> uint64_t {
    return variables(name) ? number_in(variables, name) : 0;
  };
  const auto port =
      static_cast<uint16_t>(20'000 + (id("SLURM_JOB_ID") * 31 + id("SLURM_STEP_ID")) % 10'000);
  if (!first.empty()) placement.coordinator = {first, port};
  return placement;
}

Placement under_kubernetes(const ClusterSettings& cluster, const Variables& variables) {
  Placement placement = by_rank("Kubernetes", number_in(variables, "JOB_COMPLETION_INDEX"),
                                1 + cluster.shards + cluster.workers, cluster);
  const std::string pod = variables("HOSTNAME").value_or(own_host_name());
  placement.coordinator = {fmt::format("{0}-0.{0}", pod.substr(0, pod.rfind('-'))), kUsualPort};
  return placement;
}

Placement by_tf_config(const ClusterSettings& cluster, std::string text) try {
  if (std::string decoded; absl::WebSafeBase64Unescape(text, &decoded)) text = decoded;
  const json config = json::parse(text);
  const bool is_sparse = config.contains("sparseCluster");
  const json& lists = config.at(is_sparse ? "sparseCluster" : "cluster");
  const std::string type = config.at("task").at("type");
  const json written_index = config["task"].value("index", json(0));
  const int index =
      (written_index.is_string() ? json::parse(written_index.get<std::string>()) : written_index)
          .get<int>();
  const auto count = [&](const char* role) {
    return lists.contains(role) ? static_cast<int>(lists[role].size()) : 0;
  };
  const auto address = [&](const std::string& role, int at) {
    const json& list = lists.at(role);
    return HostPort::parse(list.is_object() ? list.at(std::to_string(at))
                                            : list.at(is_sparse && list.size() == 1 ? 0 : at),
                           "an address in TF_CONFIG");
  };

  Placement placement{.launcher = "TF_CONFIG"};
  placement.workers = is_sparse ? cluster.workers : std::max(count("worker"), 1);
  placement.shards = is_sparse ? cluster.shards : std::max(count("ps"), 1);
  if (type == "evaluator") return placement;
  const std::string chief =
      count("chief") > 0 ? "chief" : (count("master") > 0 ? "master" : "worker");
  const bool is_chief = type == chief && index == 0;
  placement.own = address(type, index);
  if (!is_sparse || is_chief) placement.coordinator = address(chief, 0);
  if (is_chief) placement.nodes = {{Role::coordinator}};
  if (type == "ps" || (is_chief && !is_sparse && count("ps") == 0))
    placement.nodes.push_back({Role::shard, index});
  if (type == "worker" || (is_chief && count("worker") == 0))
    placement.nodes.push_back({Role::worker, index});
  if (placement.nodes.empty()) throw InputError("TF_CONFIG has the unknown task type `{}`", type);
  return placement;
} catch (const json::exception& error) {
  throw InputError("TF_CONFIG is malformed: {}", error.what());
}

}  // namespace

/// Launchers nest, as mpirun does in srun, so the innermost is asked first.
std::optional<Placement> find_placement(const ClusterSettings& cluster,
                                        const Variables& variables) {
  const auto under_mpi = [&](const char* rank, const char* size) {
    return by_rank("mpirun", number_in(variables, rank), number_in(variables, size), cluster);
  };
  if (const auto config = variables("TF_CONFIG"); config && config != "{}")
    return by_tf_config(cluster, *config);
  if (variables("OMPI_COMM_WORLD_RANK"))
    return under_mpi("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  if (variables("PMI_RANK") && variables("PMI_SIZE") != variables("SLURM_STEP_NUM_TASKS"))
    return under_mpi("PMI_RANK", "PMI_SIZE");
  if (variables("SLURM_STEP_NUM_TASKS")) return under_slurm(cluster, variables);
  if (variables("JOB_COMPLETION_INDEX")) return under_kubernetes(cluster, variables);
  return {};
}

}  // namespace troupe
