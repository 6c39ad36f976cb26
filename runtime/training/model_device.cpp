#include "runtime/training/model_device.h"

namespace troupe {
namespace {

Precision precision_for(const TrainSettings& train, const Backend& backend) {
  const DType compute =
      train.precision.value_or(backend.has_fast_bf16() ? DType::bf16 : DType::f32);
  // bf16 is coarser than TF32, so a bf16 step may use that for its few f32 products.
  const bool allows_tf32 = train.allows_tf32 || compute == DType::bf16;
  return {compute, train.wire.value_or(compute), allows_tf32 && backend.has_tf32()};
}

}  // namespace

ModelDevice::ModelDevice(const Workplace& place, const Lesson& lesson)
    : backend_(place.devices.for_worker(place.worker)),
      clock_(place.clock),
      precision_(precision_for(place.job.train, *backend_)),
      trainer_(*backend_, lesson, place.job, {precision_, !place.devices.has_shards_on_gpu()},
               *clock_) {}

DeviceInfo ModelDevice::info() const {
  const auto* const name = precision_.compute == DType::bf16 ? "bf16"
                           : precision_.allows_tf32          ? "tf32"
                                                             : "fp32";
  return {fmt::format("{} in {}", backend_->description(), name), precision_.wire};
}

}  // namespace troupe
