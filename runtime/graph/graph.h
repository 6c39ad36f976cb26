#pragma once

#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"
#include "runtime/graph/op.h"
#include "runtime/graph/value.h"

namespace troupe {

struct Node {
  Op op;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
};

/// A place in the buffers that a program is run with: which buffer, and how far into it.
struct Port {
  int slot = 0;
  size_t offset_bytes = 0;
};

struct Binding {
  Value value;
  Port port;
};

/// A computation with fixed shapes. Build it with the functions in ops/, which check their inputs.
class Graph {
 public:
  Value input(TensorType type, Port port);
  void output(Value value, Port port);

  std::vector<Value> add_node(Op op, std::vector<Value> inputs, std::vector<TensorType> outputs);
  /// Adds a node with one output.
  Value add(Op op, std::vector<Value> inputs, TensorType output);

  /// Throws InputError unless `value`, which `op` takes as `role`, has the type `expected`.
  void require(std::string_view op, std::string_view role, Value value,
               const TensorType& expected) const;

  /// The reference lasts until the graph next grows.
  const TensorType& type(Value value) const { return types_.at(value.id); }
  /// Null for an input. The pointer lasts until the nodes next change.
  const Node* producer(Value value) const;
  /// How many node inputs and graph outputs read `value`.
  int use_count(Value value) const;

  size_t value_count() const { return types_.size(); }
  const std::vector<Binding>& inputs() const { return inputs_; }
  const std::vector<Binding>& outputs() const { return outputs_; }
  /// Each node comes after those that it reads from. A rewrite must keep it so.
  const std::vector<Node>& nodes() const { return nodes_; }
  std::vector<Node>& nodes() { return nodes_; }

  /// Whether products and convolutions may round their f32 factors to TF32's 11 significant bits.
  bool allows_tf32() const { return allows_tf32_; }
  void set_allows_tf32(bool allows_tf32) { allows_tf32_ = allows_tf32; }

  /// Removes the nodes that no output depends on.
  void prune();

 private:
  Value add_value(TensorType type);

  static constexpr size_t kNoNode = SIZE_MAX;

  std::vector<TensorType> types_;
  std::vector<size_t> producers_;  ///< By value: where its node was when last seen.
  std::vector<Node> nodes_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  bool allows_tf32_ = false;
};

}  // namespace troupe
