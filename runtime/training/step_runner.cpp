#include "runtime/training/step_runner.h"

#include "runtime/core/error.h"

namespace troupe {

Step::Step(Backend& backend, const Graph& graph, StepFields step_fields)
    : fields(std::move(step_fields)),
      batch(backend.allocate_host(fields.batch_bytes())),
      report(backend.allocate_host(fields.report_bytes())),
      program(backend.compile(graph)) {}

StepRunner::StepRunner(Backend& backend, const Layout& layout, const Buffer& images)
    : backend_(backend), layout_(layout) {
  if (!images.empty()) inputs_[kImagesSlot] = backend.make_resident(images);
}

void StepRunner::bind(const std::vector<Share>& shares, DType wire) {
  for (const Segment segment : kSegments) {
    inputs_[segment] = joined(shares, segment, layout_.bytes(segment, wire));
  }
}

Buffer StepRunner::joined(const std::vector<Share>& shares, Segment segment, size_t bytes) {
  size_t received = 0;
  for (const Share& share : shares) received += share.values.segments[segment].size();
  if (received != bytes)
    throw RunError("the shards sent {} bytes of parameters, not {}", received, bytes);

  size_t offset = 0;
  for (const Share& share : shares) {
    const Buffer& part = share.values.segments[segment];
    if (part.size() == bytes) return part;
    if (part.empty()) continue;
    if (joined_[segment].empty()) joined_[segment] = backend_.allocate(bytes);
    backend_.copy(joined_[segment].slice(offset, part.size()), part);
    offset += part.size();
  }
  return joined_[segment];
}

void StepRunner::run(const Step& step, const Values& push) {
  inputs_[kBatchSlot] = step.batch;
  const auto& [weights, vectors, statistics] = push.segments;
  step.program->run(inputs_, std::array{weights, vectors, statistics, step.report});
  backend_.finish();
}

void StepRunner::unbind() {
  for (const Segment segment : kSegments) inputs_[segment] = {};
}

}  // namespace troupe
