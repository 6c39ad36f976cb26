#pragma once

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace troupe::testing {

/// The bytes of an IDX file. `body` is already big-endian.
std::string idx_bytes(uint8_t type, const std::vector<uint32_t>& shape, const std::string& body);

/// Writes a small data set that is quick to learn, under MNIST's file names, into `folder`/data:
/// noisy 8x8 images of 4 classes, each with one bright quarter. The same on every machine.
void write_quarters(const ScratchFolder& folder, uint32_t train_count = 250,
                    uint32_t test_count = 90);

/// Writes that data set and a job for it, with every kind of parameter, and returns the job file.
std::filesystem::path write_small_job(const ScratchFolder& folder);

}  // namespace troupe::testing
