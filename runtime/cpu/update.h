#pragma once

#include "runtime/cpu/team.h"
#include "runtime/graph/backend.h"

// The loops behind Backend::scale and Backend::update. Each makes one pass over its arrays.
namespace troupe::cpu {

void scale(const Team& team, const Array& to, const Array& from, float factor,
           Backend::Write write);
void update(const Team& team, const Update& update);

}  // namespace troupe::cpu
