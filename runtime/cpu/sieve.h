#pragma once

#include <memory>

#include "runtime/cpu/team.h"
#include "runtime/graph/sieve.h"

namespace troupe::cpu {

std::unique_ptr<Sieve> make_sieve(const Team& team, size_t count, size_t width);

}  // namespace troupe::cpu
