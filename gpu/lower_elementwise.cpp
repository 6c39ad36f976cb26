// The ops that run as an ElementwiseProgram.
#include <algorithm>

#include "gpu/lowering.h"

namespace troupe::gpu {
namespace {

using Instruction = ElementwiseProgram::Instruction;
using Opcode = ElementwiseProgram::Opcode;

/// A View, Cast or Reshape is the identity function.
Instruction make_instruction(const Op& link) {
  if (const auto* op = std::get_if<Map>(&link)) return {.function = op->function};
  if (std::holds_alternative<Add>(link)) return {.function = Function::add};
  if (const auto* op = std::get_if<Activate>(&link))
    return {.opcode = Opcode::activation, .activation = op->kind};
  if (const auto* op = std::get_if<ActivateGrad>(&link))
    return {.opcode = Opcode::activation_gradient, .activation = op->kind};
  return {};
}

/// `links` compute the outputs of `node`.
void add_program(Lowering& to, const Node& node, std::span<const Node> links) {
  ElementwiseProgram program{.element_count = to.type(node.outputs[0]).size()};
  std::map<Value, int> instruction_indices;
  for (const Node& link : links) {
    const Value y = link.outputs[0];
    Instruction instruction = make_instruction(link.op);
    for (const Value x : link.inputs) {
      ElementwiseProgram::Operand& operand = instruction.operands[instruction.operand_count++];
      if (instruction_indices.contains(x)) {
        operand.instruction_index = instruction_indices[x];
        continue;
      }
      const Shape& shape = to.type(x).shape;
      const auto* view = std::get_if<View>(&link.op);
      const Strides strides = view != nullptr ? view->strides : broadcasting(shape);
      operand = {to.read(x), IndexMap({to.type(y).shape, strides, shape})};
    }
    instruction.result =
        std::ranges::contains(node.outputs, y) ? to.write(y) : Elements{.dtype = to.type(y).dtype};
    instruction_indices[y] = program.instruction_count;
    program.instructions[program.instruction_count++] = instruction;
  }
  to.add(program);
}

}  // namespace

void lower(Lowering& to, const Node& node, const Chain& op) { add_program(to, node, *op.links); }
void lower(Lowering& to, const Node& node, const Map& /*op*/) { add_program(to, node, {&node, 1}); }
void lower(Lowering& to, const Node& node, const View& /*op*/) {
  add_program(to, node, {&node, 1});
}

/// The elements that no part covers keep the zeros that a Placement starts with.
void lower(Lowering& to, const Node& node, const Place& op) {
  const Value y = node.outputs[0];
  for (size_t i = 0; i < op.parts.size(); ++i) {
    const TensorType& part = to.type(node.inputs[i]);
    const Instruction copy{
        .operand_count = 1,
        .operands = {{to.read(node.inputs[i])}},
        .result = to.write(y),
        .result_index_map = IndexMap({part.shape, op.parts[i], to.type(y).shape})};
    to.add(ElementwiseProgram{part.size(), 1, {copy}});
  }
}

}  // namespace troupe::gpu
