#include "runtime/onnx/importer.h"

#include <ranges>

#include "runtime/onnx/operators/call.h"

namespace troupe::onnx {
namespace {

constexpr int64_t kMaxConstantElements = int64_t{1} << 28;

}  // namespace

void require_index(double index, int64_t extent, std::string_view operation) {
  if (formula::row_named(index, extent) < 0)
    throw InputError("{} gets the index {}, for an axis of extent {}", operation, index, extent);
}

Expr constant_of(const Literal& literal) {
  const std::span floats = literal.floats.as<const float>();
  return {literal.shape, is_float(literal.type) ? std::vector<double>(floats.begin(), floats.end())
                                                : literal.wholes};
}

void Importer::give(const std::string& name, Operand operand) {
  if (is_constant(operand.x)) constant_elements_ += size_of(operand.x);
  if (constant_elements_ > kMaxConstantElements)
    throw InputError("its constants are past the limit of 2^28 elements");
  if (!operands_.emplace(name, std::move(operand)).second)
    throw InputError("`{}` is computed twice", name);
}

Operand Importer::operand_of(const std::string& name, const Literal& literal) {
  if (literal.floats.empty()) return {constant_of(literal), literal.type};
  return {parameter_of(network_, {.name = name,
                                  .shape = literal.shape,
                                  .initializer = Initializer{.values = literal.floats},
                                  .is_frozen = !model_.learning.contains(name)}),
          literal.type};
}

const Operand& Importer::at(const std::string& name) const {
  const auto found = operands_.find(name);
  if (found == operands_.end())
    throw InputError(
        "it needs `{}`, which nothing before it gives: the graph has a cycle, or is incomplete",
        name);
  return found->second;
}

std::map<std::string, Shape> Importer::shapes() const {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, operand] : operands_) shapes[name] = operand.x.shape();
  return shapes;
}

std::vector<Operand> Importer::run() try {
  return run(model_.body);
} catch (const InputError& error) {
  throw InputError("{}: {}", model_.origin, error.what());
}

std::vector<Operand> Importer::run(const Body& body) {
  std::set<std::string> statistics;
  for (const Operation& operation : body.operations) {
    if (operation.type == "BatchNormalization" && use_ == Use::training && !model_.is_format_1)
      statistics.insert_range(operation.inputs | std::views::drop(3));
  }
  for (const auto& [name, literal] : body.initializers) {
    const bool is_tensor = model_.learning.contains(name) || statistics.contains(name) ||
                           (element_count(literal.shape) > 1 && is_moderate(literal));
    give(name, is_tensor ? operand_of(name, literal) : Operand{constant_of(literal), literal.type});
  }
  for (const Operation& operation : body.operations) try {
      Call call(*this, operation);
      operators().at(operation.type)(call);
      call.finish();
    } catch (const InputError& error) {
      throw InputError("{} `{}`: {}", operation.type,
                       operation.outputs.empty() ? "" : operation.outputs[0], error.what());
    }
  std::vector<Operand> outputs;
  outputs.reserve(body.outputs.size());
  for (const std::string& name : body.outputs) outputs.push_back(at(name));
  return outputs;
}

}  // namespace troupe::onnx
