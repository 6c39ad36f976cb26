#include "gpu/steps.h"

#include <map>
#include <set>

namespace troupe::gpu {
namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphNodes = std::vector<cudaGraphNode_t>;

constexpr const char* kCapturing = "capturing a graph";

/// Captures `step` after the nodes `before`, and returns the nodes that it ends with.
GraphNodes capture_step(cudaStream_t stream, const Step& step, GraphNodes before) {
  check(cudaStreamUpdateCaptureDependencies(stream, before.data(), nullptr, before.size(),
                                            cudaStreamSetCaptureDependencies),
        kCapturing);
  step.launch(stream);
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* ends = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &ends, &edges, &count),
        kCapturing);
  return {ends, ends + count};
}

/// Branches need no joining: a capture may end with nodes that were dropped from its dependencies.
void capture_steps(cudaStream_t stream, const std::vector<Step>& steps) {
  const auto dependencies = find_dependencies(steps);
  std::vector<GraphNodes> ends;
  for (size_t index = 0; index < steps.size(); ++index) {
    GraphNodes before;
    for (const int earlier : dependencies[index]) {
      before.append_range(ends[earlier]);
    }
    ends.push_back(capture_step(stream, steps[index], before));
  }
}

Graph record(cudaStream_t stream, const std::vector<Step>& steps) {
  const auto lock = exclude_captures();
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), kCapturing);
  cudaGraph_t graph = nullptr;
  try {
    capture_steps(stream, steps);
  } catch (...) {
    cudaStreamEndCapture(stream, &graph);
    const Graph discarded(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), kCapturing);
  return Graph(graph);
}

}  // namespace

std::vector<std::vector<int>> find_dependencies(const std::vector<Step>& steps) {
  std::vector<std::vector<int>> dependencies(steps.size());
  std::vector<std::set<int>> ancestors(steps.size());
  std::map<const void*, int> writers;
  for (int index = 0; index < std::ssize(steps); ++index) {
    std::set<int, std::greater<>> sources;
    for (const auto* tensors : {&steps[index].reads, &steps[index].writes}) {
      for (const void* tensor : *tensors) {
        if (writers.contains(tensor)) sources.insert(writers[tensor]);
      }
    }
    for (const int source : sources) {
      if (!ancestors[index].insert(source).second) continue;
      dependencies[index].push_back(source);
      ancestors[index].insert(ancestors[source].begin(), ancestors[source].end());
    }
    for (const void* tensor : steps[index].writes) writers[tensor] = index;
  }
  return dependencies;
}

GraphExec capture(const Device& device, const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (step.needs_rehearsal) step.launch(device.stream());
  }
  device.finish();
  const Graph graph = record(device.stream(), steps);
  auto executable = create<GraphExec>(kCapturing, cudaGraphInstantiateWithFlags, graph.get(), 0);
  check(cudaGraphUpload(executable.get(), device.stream()), kCapturing);
  device.finish();
  return executable;
}

}  // namespace troupe::gpu
