#include "runtime/devices/cuda_module.h"

#include <gtest/gtest.h>

#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

/// Any library that loads can stand in for the driver.
constexpr const char* kLoadable = "libm.so.6";

auto loading(const CudaSearch& search) {
  return [search] { CudaModule::load(search); };
}

TEST(CudaModule, SaysThatItWasNotBuilt) { EXPECT_THAT(loading({}), Refuses("no CUDA back end")); }

TEST(CudaModule, LooksForTheDriverFirst) {
  EXPECT_THAT(loading({"/absent/module.so", "libabsent_driver.so.1", {"libabsent.so.9"}}),
              Refuses("no NVIDIA driver", "libabsent_driver.so.1"));
}

TEST(CudaModule, NamesAMissingLibraryAndTheRemedy) {
  EXPECT_THAT(loading({"/absent/module.so", kLoadable, {"libabsent.so.9"}}),
              Refuses("libabsent.so.9", "TROUPE_CUDA_LIBS"));
}

TEST(CudaModule, FindsLibrariesAsPythonPackagesLayThemOut) {
  const ScratchFolder folder;
  const auto file = folder.write("site-packages/nvidia/cudnn/lib/libbroken.so.9", "not a library");
  for (const char* named : {"site-packages", "site-packages/nvidia/cudnn/lib"}) {
    EXPECT_THAT(
        loading({"/absent/module.so", kLoadable, {"libbroken.so.9"}, folder.path() / named}),
        Refuses(file.string()));
  }
}

TEST(CudaModule, RefusesAFolderThatIsNotThere) {
  EXPECT_THAT(loading({"/absent/module.so", kLoadable, {kLoadable}, "/absent/folder"}),
              Refuses("TROUPE_CUDA_LIBS", "/absent/folder"));
}

TEST(CudaModule, NamesAMissingOrForeignModule) {
  EXPECT_THAT(loading({"/absent/module.so", kLoadable}), Refuses("/absent/module.so"));
  EXPECT_THAT(loading({kLoadable, kLoadable}), Refuses(kCudaEntrySymbol));
}

}  // namespace
}  // namespace troupe::testing
