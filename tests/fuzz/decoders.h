#pragma once

#include <filesystem>
#include <span>

// What is fuzzed. Each takes any bytes, and must return.
namespace troupe::testing {

/// Writes a sound message of each kind, for the fuzzer to start from.
void write_sample_messages(const std::filesystem::path& folder);

void decode_as_message(std::span<const std::byte> bytes);
/// The bytes get a sound preamble, so that they reach the parser. The checkpoint is then loaded.
void decode_as_manifest(std::span<const std::byte> bytes);

}  // namespace troupe::testing
