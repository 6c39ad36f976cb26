#pragma once

#include <functional>
#include <vector>

#include "runtime/cpu/team.h"
#include "runtime/graph/graph.h"

namespace troupe::cpu {

/// A place in the working memory that a program's kernels share. It holds nothing between calls.
template <class T>
struct Scratch {
  size_t offset_bytes = 0;
  size_t part_bytes = 0;

  /// How many elements lie between the starts of two parts.
  int64_t stride() const { return static_cast<int64_t>(part_bytes / sizeof(T)); }
};

/// Where one node's tensors lie in this run.
struct Call {
  std::vector<std::byte*> inputs;
  std::vector<std::byte*> outputs;
  std::byte* scratch = nullptr;

  template <class T>
  const T* in(size_t index) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* out(size_t index) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
  template <class T>
  T* at(Scratch<T> place, int part = 0) const {
    return reinterpret_cast<T*>(scratch + place.offset_bytes + part * place.part_bytes);
  }
  /// Of a convolution or product. Null if it has none.
  const float* bias() const { return inputs.size() > 2 ? in<float>(2) : nullptr; }
};

/// What is known of a node when its kernel is planned.
class Site {
 public:
  Site(const Graph& graph, const Node& node, Team team) : graph_(graph), node_(node), team_(team) {}

  const TensorType& in(size_t index) const { return graph_.type(node_.inputs[index]); }
  const TensorType& out(size_t index) const { return graph_.type(node_.outputs[index]); }
  const TensorType& type(Value value) const { return graph_.type(value); }
  const Node& node() const { return node_; }
  size_t input_count() const { return node_.inputs.size(); }
  Team team() const { return team_; }

  template <class T>
  Scratch<T> reserve(int64_t count, int parts = 1) {
    const Scratch<T> place{scratch_bytes_, round_up(count * sizeof(T), Buffer::kAlignment)};
    scratch_bytes_ += parts * place.part_bytes;
    return place;
  }
  template <class T>
  Scratch<T> reserve_per_thread(int64_t count) {
    return reserve<T>(count, team_.size());
  }
  size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  const Graph& graph_;
  const Node& node_;
  Team team_;
  size_t scratch_bytes_ = 0;
};

/// Computes one node, and allocates nothing.
using Kernel = std::function<void(const Call&)>;

Kernel plan(const Activate& op, Site& site);
Kernel plan(const ActivateGrad& op, Site& site);
Kernel plan(const Add& op, Site& site);
Kernel plan(const Cast& op, Site& site);
Kernel plan(const Dropout& op, Site& site);
Kernel plan(const Reshape& op, Site& site);

Kernel plan(const Chain& op, Site& site);
Kernel plan(const Constant& op, Site& site);
Kernel plan(const Map& op, Site& site);
Kernel plan(const Reduce& op, Site& site);
Kernel plan(const View& op, Site& site);
Kernel plan(const Place& op, Site& site);
Kernel plan(const Take& op, Site& site);
Kernel plan(const TakeGrad& op, Site& site);

Kernel plan(const BatchNorm& op, Site& site);
Kernel plan(const BatchNormGrad& op, Site& site);
Kernel plan(const Normalize& op, Site& site);
Kernel plan(const SumRows& op, Site& site);
Kernel plan(const SumSquares& op, Site& site);
Kernel plan(const Loss& op, Site& site);
Kernel plan(const LossGrad& op, Site& site);

Kernel plan(const BatchMatMul& op, Site& site);
Kernel plan(const PairDots& op, Site& site);
Kernel plan(const PairDotsGrad& op, Site& site);
Kernel plan(const UnitRows& op, Site& site);
Kernel plan(const UnitRowsGrad& op, Site& site);

Kernel plan(const GatherImages& op, Site& site);
Kernel plan(const MaxPool& op, Site& site);
Kernel plan(const MaxPoolGrad& op, Site& site);
Kernel plan(const AveragePool& op, Site& site);
Kernel plan(const AveragePoolGrad& op, Site& site);

Kernel plan(const MatMul& op, Site& site);
Kernel plan(const ProductLoss& op, Site& site);
Kernel plan(const Conv& op, Site& site);
Kernel plan(const ConvInputGrad& op, Site& site);
Kernel plan(const ConvWeightGrad& op, Site& site);
Kernel plan(const PooledConv& op, Site& site);
Kernel plan(const PooledConvInputGrad& op, Site& site);
Kernel plan(const PooledConvWeightGrad& op, Site& site);

}  // namespace troupe::cpu
