#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace troupe {

/// NVIDIA's management library, which comes with the driver. Without it there are no GPUs here.
class Nvml {
 public:
  struct Gpu {
    std::string name;
    std::string serial;  ///< Empty if it has none.
    uint64_t memory_bytes = 0;
    uint64_t used_bytes = 0;
    unsigned busy_percent = 0;
  };

  Nvml();

  /// As they are at this moment.
  std::vector<Gpu> gpus() const;
  std::string driver_version() const;
  /// The newest that the driver serves, as "13.0".
  std::string cuda_version() const;

 private:
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  std::shared_ptr<void> library_;
};

}  // namespace troupe
