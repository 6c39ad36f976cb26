#pragma once

#include "runtime/models/network.h"
#include "runtime/params/values.h"

namespace troupe::onnx {

/// The bytes of an ONNX file that takes any batch size. `graph_for` gives the model for one, and
/// `values` are all of its parameters, as f32. Throws InputError.
std::string export_graph(const std::function<ServingGraph(int64_t batch_size)>& graph_for,
                         const Layout& layout, const Values& values, bool scales_bytes);

}  // namespace troupe::onnx
