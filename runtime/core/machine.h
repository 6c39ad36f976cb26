#pragma once

#include <string>
#include <vector>

namespace troupe {

/// The cores that this process may run on, or fewer if a cgroup limits its CPU time.
int usable_cores();
/// The machine's, or less if a cgroup limits it.
size_t usable_memory_bytes();

/// Those of this process, without the program's name.
std::vector<std::string> own_arguments();

}  // namespace troupe
