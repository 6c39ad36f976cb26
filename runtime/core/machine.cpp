#include "runtime/core/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>

#include "runtime/core/cgroup.h"

namespace troupe {

int usable_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const double quota = std::ceil(read_cgroup_limits().core_count);
  return std::max(static_cast<int>(std::min<double>(CPU_COUNT(&cores), quota)), 1);
}

size_t usable_memory_bytes() {
  const size_t installed_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  return std::min(installed_bytes, read_cgroup_limits().memory_bytes);
}

std::vector<std::string> own_arguments() {
  std::vector<std::string> words;
  std::ifstream line("/proc/self/cmdline");
  line.ignore(std::numeric_limits<std::streamsize>::max(), '\0');
  for (std::string word; std::getline(line, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace troupe
