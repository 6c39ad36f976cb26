#include "tests/fuzz/decoders.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace troupe::testing {
namespace {

TEST(Decoders, ReturnFromWhatTheFuzzersFoundAndStartFrom) {
  int count = 0;
  for (const char* folder : {"/tests/fuzz/found", "/tests/apps/format-1-tables/checkpoints"}) {
    for (const auto& file :
         std::filesystem::directory_iterator(TROUPE_SOURCE_DIR + std::string(folder))) {
      const std::string text = read_text(file);
      EXPECT_NO_THROW(decode_as_message(std::as_bytes(std::span(text)))) << file;
      EXPECT_NO_THROW(decode_as_manifest(std::as_bytes(std::span(text)))) << file;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace troupe::testing
