#pragma once

#include <memory>

#include "runtime/cpu/team.h"
#include "runtime/graph/backend.h"

namespace troupe::cpu {

std::unique_ptr<Program> compile(const Graph& graph, Team team);

}  // namespace troupe::cpu
