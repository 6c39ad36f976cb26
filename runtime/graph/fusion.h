#pragma once

#include <functional>

#include "runtime/graph/graph.h"

namespace troupe {

/// Whether a back end wants a fused node in place of its plain equivalent.
using AcceptsFused = std::function<bool(const Graph&, const Node&)>;

/// Prunes `graph`, and merges nodes wherever the back end accepts the result:
/// - Conv and MaxPool become PooledConv;
/// - Conv, MatMul or PooledConv take in the Activate that follows;
/// - the gradients of a convolution read a max pool's gradient before it is spread out;
/// - a MatMul of two sets of vectors, its cross-entropy and their gradients become ProductLoss.
Graph fuse(Graph graph, const AcceptsFused& accepts);

/// Makes batch norms and their gradients take in the ReLU or clamp that follows them.
void clamp_in_norms(Graph& graph);

struct ChainOptions {
  size_t max_link_count = Chain::kMostLinks;
  /// If set, a node other than a Map or View joins a chain only if it reads that chain's result.
  /// The backend can then still fuse it into the kernel that makes its input.
  bool starts_only_at_general_ops = false;
};

/// Joins neighbouring nodes that work element by element into Chains.
void form_chains(Graph& graph, const ChainOptions& options = {});

}  // namespace troupe
