// libFuzzer's entry. TROUPE_FUZZED names the decoder.

#include <cstdint>

#include "tests/fuzz/decoders.h"

/// The corpus is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (const std::filesystem::path corpus = (*arguments)[*count - 1]; corpus.filename() == "message")
    troupe::testing::write_sample_messages(corpus);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  troupe::testing::TROUPE_FUZZED(std::as_bytes(std::span(data, size)));
  return 0;
}
