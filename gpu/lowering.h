#pragma once

#include <map>
#include <set>

#include "gpu/kernels/kernels.h"
#include "gpu/product_plan.h"
#include "gpu/steps.h"
#include "runtime/graph/graph.h"

namespace troupe::gpu {

/// Where a program's values lie on the GPU. Each has bytes of its own, which start as zeros and
/// which no other value reuses.
struct Placement {
  std::vector<void*> addresses;  ///< By value id. Null for a data set that is read in place.
  /// For each such data set, the cell that a run writes its address to.
  std::map<Value, void*> address_cells;
  std::vector<Buffer> memory;  ///< All that the program owns.
};

/// Turns the nodes of a fused graph into steps. An op's `lower` asks for its operands with `read`
/// and `write`, which note them for the step that it then adds.
class Lowering {
 public:
  /// Scratch memory is added to `placement`.
  Lowering(Device& device, const Graph& graph, Placement& placement)
      : device_(device), graph_(graph), placement_(placement) {}

  std::vector<Step> lower_all();

  Device& device() { return device_; }
  bool allows_tf32() const { return graph_.allows_tf32(); }
  const TensorType& type(Value value) const { return graph_.type(value); }
  Images images(Value value) const { return Images::of(type(value).shape); }

  Elements read(Elements tensor);
  Elements write(Elements tensor);
  Elements read(Value value) { return read(place(value)); }
  Elements write(Value value) { return write(place(value)); }
  /// A cell that holds the address of `value`.
  const void* const* read_indirectly(Value value);
  /// Writes the first output of `node`, with its bias and activation, and takes in the element-wise
  /// nodes that follow. Those are then not lowered.
  Sink sink(const Node& node);

  /// Gives `value` these bytes now, for every run of the program.
  void initialize(Value value, const Buffer& bytes);
  /// A copy on the GPU, which lasts as long as the program.
  const void* keep(std::span<const std::byte> bytes);
  /// Zeroed at first, and private to the steps that are given it.
  Elements scratch(DType dtype, int64_t count);
  Merge merge(int groups, int parts, int sums_per_thread);
  Merge merge_columns(int rows, int columns, int sums_per_thread);

  template <class Kernel>
  void add(const Kernel& kernel) {
    add_step([kernel](cudaStream_t stream) { launch(kernel, stream); });
  }
  void add_library_call(std::function<void(cudaStream_t)> call);
  /// `job` brings its type, data and sink; the rest comes from `plan`.
  void add_product(Product job, const ProductPlan& plan);
  /// Applies what `sink` asks for to the `count` elements that a library left in it.
  void add_rest_of(const Sink& sink, int64_t count);

  /// The transpose of `value` as a matrix, made once however many steps read it.
  Elements transposed(Value value);

 private:
  Elements place(Value value) const;
  void add_step(std::function<void(cudaStream_t)> launch);
  const Node* follower(Value value, const Node& head) const;
  bool take_in(Sink& sink, const Node& node);

  Device& device_;
  const Graph& graph_;
  Placement& placement_;
  std::vector<Step> steps_;
  Step next_;
  std::set<const Node*> taken_in_;
  std::map<Value, Elements> transposes_;
};

/// How many blocks share a sum of `count` terms, when each takes `threads` of them at a time.
int sum_parts(int64_t count, int threads);

/// Whether this back end wants the fused `node`.
bool accepts_fused(const Device& device, const Graph& graph, const Node& node);

void lower(Lowering& to, const Node& node, const Conv& op);
void lower(Lowering& to, const Node& node, const ConvInputGrad& op);
void lower(Lowering& to, const Node& node, const ConvWeightGrad& op);
void lower(Lowering& to, const Node& node, const PooledConv& op);
void lower(Lowering& to, const Node& node, const PooledConvInputGrad& op);
void lower(Lowering& to, const Node& node, const PooledConvWeightGrad& op);

void lower(Lowering& to, const Node& node, const MatMul& op);
void lower(Lowering& to, const Node& node, const BatchMatMul& op);

void lower(Lowering& to, const Node& node, const BatchNorm& op);
void lower(Lowering& to, const Node& node, const BatchNormGrad& op);
void lower(Lowering& to, const Node& node, const Normalize& op);

void lower(Lowering& to, const Node& node, const Activate& op);
void lower(Lowering& to, const Node& node, const ActivateGrad& op);
void lower(Lowering& to, const Node& node, const Add& op);
void lower(Lowering& to, const Node& node, const Cast& op);
void lower(Lowering& to, const Node& node, const Dropout& op);
void lower(Lowering& to, const Node& node, const Reshape& op);
void lower(Lowering& to, const Node& node, const GatherImages& op);
void lower(Lowering& to, const Node& node, const MaxPool& op);
void lower(Lowering& to, const Node& node, const MaxPoolGrad& op);
void lower(Lowering& to, const Node& node, const AveragePool& op);
void lower(Lowering& to, const Node& node, const AveragePoolGrad& op);
void lower(Lowering& to, const Node& node, const Loss& op);
void lower(Lowering& to, const Node& node, const LossGrad& op);
void lower(Lowering& to, const Node& node, const SumRows& op);
void lower(Lowering& to, const Node& node, const SumSquares& op);
void lower(Lowering& to, const Node& node, const PairDots& op);
void lower(Lowering& to, const Node& node, const PairDotsGrad& op);
void lower(Lowering& to, const Node& node, const UnitRows& op);
void lower(Lowering& to, const Node& node, const UnitRowsGrad& op);

void lower(Lowering& to, const Node& node, const Chain& op);
void lower(Lowering& to, const Node& node, const Map& op);
void lower(Lowering& to, const Node& node, const View& op);
void lower(Lowering& to, const Node& node, const Place& op);

void lower(Lowering& to, const Node& node, const Constant& op);
void lower(Lowering& to, const Node& node, const Reduce& op);
void lower(Lowering& to, const Node& node, const Take& op);
void lower(Lowering& to, const Node& node, const TakeGrad& op);

inline void lower(Lowering& /*to*/, const Node& /*node*/, const ProductLoss& /*op*/) {
  throw std::logic_error("the CUDA backend does not accept ProductLoss");
}

}  // namespace troupe::gpu
