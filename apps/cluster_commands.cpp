// The small commands around a job on many hosts.

#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "runtime/cluster/guest.h"
#include "runtime/cluster/launch_files.h"
#include "runtime/cluster/launcher.h"
#include "runtime/report/console.h"
#include "runtime/report/run_folder.h"
#include "runtime/store/s3_client.h"
#include "runtime/text/display.h"
#include "runtime/text/secrets.h"

namespace troupe {
namespace {

using nlohmann::json;

std::string describe_node(const json& node) {
  std::string state = node["index"] < 0 ? "standing by" : "up";
  if (node.contains("samples_per_second"))
    state = fmt::format("{:.0f} samples/s", node["samples_per_second"].get<double>());
  if (const double silence = node["silent_seconds"]; silence > 2)
    state = fmt::format("silent for {:.0f} s", silence);
  const std::string name = fmt::format("{} {}", node["role"].get<std::string>(),
                                       node["index"] < 0 ? "" : node["index"].dump());
  return fmt::format("  {:<12}{:<24}{}\n", name, node["host"].get<std::string>(), state);
}

std::string describe_status(const json& status) {
  std::string text = fmt::format(
      "{}: {} (workers: {}, shards: {})\n", status["name"].get<std::string>(),
      status["state"].get<std::string>(), status["workers"].dump(), status["shards"].dump());
  if (status.contains("progress")) {
    const json& now = status["progress"];
    const json& staleness = status["staleness"];
    text +=
        fmt::format("  {:<12}{}\n", "progress",
                    to_string(Progress{now["epochs_done"], now["epochs"], now["samples_per_second"],
                                       now["seconds_left"], now["loss"]}));
    text +=
        fmt::format("  {:<12}median {}, 99th percentile {}, most {}\n", "staleness",
                    staleness["median"].dump(), staleness["p99"].dump(), staleness["most"].dump());
  }
  if (!status["metrics"].empty())
    text += fmt::format("  {:<12}{}\n", "metrics", to_string(status["metrics"].get<Metrics>()));
  for (const json& node : status["nodes"]) text += describe_node(node);
  return text;
}

std::string place_of(const std::string& path) {
  return S3Path::is_one(path) ? path : std::filesystem::absolute(path).string();
}

std::string get_key_file(const Job& job, const LaunchOptions& options) {
  if (options.key_file.empty()) return RunFolder::plain_name(job.name) + ".key";
  Key::read(options.key_file);
  return options.key_file;
}

std::string slurm_script(const Job& job, const LaunchOptions& options) {
  const std::string key_file = place_of(get_key_file(job, options));
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "node",
                                   place_of(options.job_file), "--key", key_file};
  const std::filesystem::path parent = job.results_place().empty() ? "runs" : job.results_place();
  const std::string out =
      options.out.empty() ? (parent / RunFolder::plain_name(job.name)).string() : options.out;
  for (const std::string& setting : options.overrides) {
    if (setting.contains("password") || setting.starts_with("framework") ||
        without_secrets(setting) != setting) {
      throw InputError(
          "--set {} may hold a secret, which would be in the script; put it in the job file, or a "
          "store's password in {}",
          setting.substr(0, setting.find('=')), password_variable(0));
    }
    command.insert(command.end(), {"--set", setting});
  }
  return sbatch_script(job, {command, key_file, place_of(out), options.out.empty()});
}

}  // namespace

int keygen_command(const std::string& file) {
  Key::generate().write(file);
  return 0;
}

int status_command(const StatusOptions& options) {
  HostPort coordinator = HostPort::parse(options.coordinator, "--coordinator");
  if (coordinator.port == 0) coordinator.port = kUsualPort;
  const auto caller = TcpTransport(key_for(options.security), 1).call(coordinator);
  constexpr int kTries = 10;
  for (int tries = 0; tries < kTries; ++tries) {
    const auto answer =
        caller->ask(json{{"protocol", kProtocol}}.dump(), std::chrono::milliseconds(500));
    if (!answer) continue;
    const json status = read_answer(*answer, coordinator);
    fmt::print("{}", options.is_json ? status.dump(2) + "\n" : describe_status(status));
    return 0;
  }
  throw RunError("no coordinator answers at {}", coordinator.text());
}

int launch_command(const LaunchOptions& options, const Extensions& extensions) {
  const Job job = read_job(options.job_file, options.overrides, extensions);
  if (options.scheduler == "slurm") {
    fmt::print("{}", slurm_script(job, options));
    return 0;
  }
  for (size_t store = 0; store < job.stores.size(); ++store) {
    if (job.stores[store].access.secret.empty()) continue;
    Console().warn(
        fmt::format("the manifests leave out the store's password; put it as {} in the Secret that "
                    "their envFrom names",
                    password_variable(store)));
  }
  std::string out = options.out;
  const std::filesystem::path place = options.volume.empty() ? job.results_place() : "/data/runs";
  if (out.empty() && !place.empty()) out = place / RunFolder::plain_name(job.name);
  if (out.empty()) {
    out = "/data/runs/" + RunFolder::plain_name(job.name);
    Console().info(
        "the pods keep their run on the volume claim troupe-data; name another with --volume, or "
        "give an s3:// --out");
  }
  const std::string volume =
      options.volume.empty() && !S3Path::is_one(out) ? "troupe-data" : options.volume;
  const std::string key_file = get_key_file(job, options);
  Console().info(fmt::format(
      "the pods need the key's Secret, which is made once: {}{}",
      options.key_file.empty() ? fmt::format("troupe keygen {} && ", shell_word(key_file)) : "",
      format_secret_commands(job, key_file)));
  fmt::print("{}", kubernetes_manifests(job, {options.image, out, volume, options.out.empty()}));
  return 0;
}

}  // namespace troupe
