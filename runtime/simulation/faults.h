#pragma once

#include "runtime/job/job.h"
#include "runtime/simulation/dice.h"

namespace troupe {

/// The scenario's scripted faults, and its random ones.
std::vector<Fault> faults_of(const Job& job, Dice& dice);

}  // namespace troupe
