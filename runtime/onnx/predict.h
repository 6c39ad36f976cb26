#pragma once

#include "runtime/graph/backend.h"
#include "runtime/onnx/importer.h"

namespace troupe::onnx {

/// The model's outputs, in fp32 arithmetic. `inputs` are in the order of the model's, and may hold
/// any number of samples. Throws InputError.
std::vector<Literal> predict(const Model& model, std::vector<Literal> inputs, Backend& backend);

/// For a model with one input and a fixed batch size: the shapes that a Rebatch needs, if a trial
/// shows that it gives the same results with them.
std::shared_ptr<const std::map<std::string, Shape>> shapes_to_rebatch(const Model& model,
                                                                      const Shape& input,
                                                                      Backend& backend);

}  // namespace troupe::onnx
