#include "runtime/report/nodes/probe.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "runtime/core/environment.h"
#include "runtime/core/machine.h"
#include "runtime/net/host_port.h"
#include "runtime/report/json_files.h"
#include "runtime/text/display.h"
#include "runtime/text/secrets.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words lines_of(const fs::path& file, char end = '\n') {
  Words lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line, end);) lines.push_back(line);
  return lines;
}

double number_in(std::string_view text) {
  double number = 0;
  return absl::SimpleAtod({text.data(), text.size()}, &number) ? number : 0;
}

std::string git_says(const fs::path& folder, std::string_view question) {
  const std::string command =
      fmt::format("exec git -C {} {} 2>/dev/null", shell_word(folder.native()), question);
  // NOLINTNEXTLINE(bugprone-command-processor): the folder is quoted, and the rest is ours.
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "re"), pclose);
  std::array<char, 4096> line{};
  if (!pipe || std::fgets(line.data(), line.size(), pipe.get()) == nullptr) return {};
  return std::string(absl::StripAsciiWhitespace(line.data()));
}

Json describe_git(const fs::path& project) {
  for (const fs::path& folder : {project, fs::path(".")}) {
    const std::string commit = git_says(folder, "rev-parse --verify --quiet HEAD");
    std::string remote = git_says(folder, "config --get remote.origin.url");
    if (commit.empty() && remote.empty()) continue;
    // Git's short form for SSH has no scheme.
    if (!remote.contains("://") && !remote.starts_with("git@"))
      remote.erase(0, remote.rfind('@') + 1);
    return {{"remote", without_secrets(remote)}, {"commit", commit}};
  }
  return {};
}

void describe_cpus(Json& facts) {
  std::set<std::pair<std::string, std::string>> cores;
  std::string socket;
  Json frequencies = Json::array();
  for (const std::string& line : lines_of("/proc/cpuinfo")) {
    auto [key, value] =
        std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits(':', 1)));
    absl::StripAsciiWhitespace(&key);
    absl::StripAsciiWhitespace(&value);
    if (key == "model name") facts["cpu_model"] = value;
    if (key == "physical id") socket = value;
    if (key == "core id") cores.emplace(socket, value);
    if (key != "cpu MHz") continue;
    // A virtual machine has no limits to show, for which wandb has zeros too.
    const auto limit = [&](const char* which) {
      double kilohertz = 0;
      std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_{}_freq",
                                frequencies.size(), which)) >>
          kilohertz;
      return kilohertz / 1000;
    };
    frequencies.push_back(
        {{"current", number_in(value)}, {"min", limit("min")}, {"max", limit("max")}});
  }
  const long logical = sysconf(_SC_NPROCESSORS_ONLN);
  facts["cpu_count"] = cores.empty() ? logical : std::ssize(cores);
  facts["cpu_count_logical"] = logical;
  for (const char* key : {"current", "min", "max"}) {
    double sum = 0;
    for (const Json& core : frequencies) sum += core[key].get<double>();
    facts["cpu_freq"][key] = frequencies.empty() ? 0 : sum / frequencies.size();
  }
  facts["cpu_freq_per_core"] = frequencies;
}

void describe_gpus(const Nvml& nvml, Json& facts) {
  const std::vector<Nvml::Gpu> gpus = nvml.gpus();
  if (gpus.empty()) return;
  facts.update({{"cuda", nvml.cuda_version()},
                {"gpu_driver", nvml.driver_version()},
                {"gpu", gpus[0].name},
                {"gpu_count", gpus.size()}});
  for (const Nvml::Gpu& gpu : gpus) {
    facts["gpu_devices"].push_back(
        {{"name", gpu.name}, {"memory_total", gpu.memory_bytes}, {"serial", gpu.serial}});
  }
}

std::string user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  getpwuid_r(getuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? entry.pw_name : std::to_string(getuid());
}

}  // namespace

Probe::Probe(const fs::path& project) {
  utsname system{};
  uname(&system);
  std::error_code ignored;
  const auto image = variable("TROUPE_IMAGE");
  Json facts{{"os", fmt::format("{}-{}-{}", system.sysname, system.release, system.machine)},
             {"host", own_host_name()},
             {"username", user_name()},
             {"program", program_invocation_name},
             {"executable", fs::read_symlink("/proc/self/exe", ignored).string()},
             {"version", TROUPE_VERSION},
             {"args", without_secrets(own_arguments())},
             {"root", fs::current_path(ignored).string()},
             {"docker", image ? Json(*image) : Json()},
             {"cuda", nullptr}};
  if (Json git = describe_git(project); !git.is_null()) facts["git"] = git;
  describe_cpus(facts);
  facts["memory"]["total"] = 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE) / 0x1p30;
  const fs::space_info disk = fs::space("/", ignored);
  facts["disk"]["/"] = {{"total", disk.capacity / 0x1p30},
                        {"used", (disk.capacity - disk.free) / 0x1p30}};
  describe_gpus(nvml_, facts);
  facts_ = to_line(facts);
}

std::optional<std::string> Probe::usage_of(pid_t process) const {
  const Words stat = lines_of(fmt::format("/proc/{}/stat", process), '\0');
  if (stat.empty()) return {};
  // The program's name comes before these, and may hold anything.
  const Words fields = absl::StrSplit(stat[0].substr(stat[0].rfind(')') + 2), ' ');
  if (fields.size() < 22 || fields[0] == "Z") return {};
  double received = 0;
  double sent = 0;
  for (const std::string& line : lines_of(fmt::format("/proc/{}/net/dev", process))) {
    const Words counts = absl::StrSplit(line, absl::ByAnyChar(": "), absl::SkipEmpty());
    if (counts.size() < 10) continue;
    received += number_in(counts[1]);
    sent += number_in(counts[9]);
  }
  Json usage{
      {"time", std::round(1e3 * unix_time()) / 1e3},
      {"pid", process},
      {"cpu_seconds", (number_in(fields[11]) + number_in(fields[12])) / sysconf(_SC_CLK_TCK)},
      {"memory_bytes", std::llround(number_in(fields[21])) * sysconf(_SC_PAGE_SIZE)},
      {"network_received_bytes", std::llround(received)},
      {"network_sent_bytes", std::llround(sent)}};
  for (const Nvml::Gpu& gpu : nvml_.gpus())
    usage["gpus"].push_back({{"busy_percent", gpu.busy_percent}, {"memory_bytes", gpu.used_bytes}});
  return to_line(usage);
}

}  // namespace troupe
