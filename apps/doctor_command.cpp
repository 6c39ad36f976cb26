#include <capnp/common.h>
#include <zlib.h>
#include <zmq.h>

#include "actors/stage.h"
#include "apps/commands.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/training/device_pool.h"

namespace troupe {
namespace {

void print_diagnostic(std::string_view title, std::string_view text) {
  fmt::print("{:<11}{}\n", title, text);
}

void print_gpus() {
  try {
    const CudaModule cuda = CudaModule::load();
    print_diagnostic("cuda", cuda.versions());
    int ordinal = 0;
    for (const GpuInfo& gpu : cuda.gpus()) {
      print_diagnostic(
          fmt::format("gpu {}", ordinal++),
          fmt::format("{}, {:.1f} GiB, compute capability {}.{}", gpu.name,
                      gpu.memory_bytes / 0x1p30, gpu.compute_major, gpu.compute_minor));
    }
  } catch (const InputError& error) {
    print_diagnostic("cuda", fmt::format("not available: {}", error.what()));
  }
}

std::string zmq_release() {
  int major = 0;
  int minor = 0;
  int patch = 0;
  zmq_version(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

}  // namespace

int doctor_command() {
  print_diagnostic("troupe", TROUPE_VERSION);
  print_diagnostic("cpu", fmt::format("{} cores, {}", usable_cores(), cpu_description()));
  print_gpus();
  print_diagnostic(
      "libraries",
      fmt::format("CAF {}, ZeroMQ {}, Cap'n Proto {}.{}.{}, zlib {}", caf_version(), zmq_release(),
                  CAPNP_VERSION_MAJOR, CAPNP_VERSION_MINOR, CAPNP_VERSION_MICRO, zlibVersion()));
  return 0;
}

}  // namespace troupe
