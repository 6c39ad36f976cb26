#include "runtime/onnx/session.h"

#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/machine.h"
#include "runtime/graph/memory_plan.h"
#include "runtime/onnx/row_independence.h"

namespace troupe::onnx {
namespace {

void copy_rows(const Literal& from, int64_t first, std::span<float> to) {
  const int64_t width = Slabs(from.shape, 0).inner;
  for (int64_t row = 0; row * width < std::ssize(to); ++row) {
    const int64_t start = std::clamp<int64_t>(first + row, 0, from.shape[0] - 1) * width;
    is_float(from.type)
        ? std::copy_n(&from.floats.as<const float>()[start], width, &to[row * width])
        : std::copy_n(&from.wholes[start], width, &to[row * width]);
  }
}

}  // namespace

Session::Session(const Model& model, const Literals& inputs, const std::vector<bool>& batched,
                 int64_t rows, Backend& backend, Use use, std::optional<Rebatch> rebatch)
    : backend_(backend), origin_(model.origin), rows_(rows), inputs_(kInputSlots + inputs.size()) {
  Network& network = network_;
  Graph& graph = network.graph();
  Importer importer(model, network, use, std::move(rebatch));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = model.body.inputs[i].name;
    if (!batched[i]) {
      importer.give(name, importer.operand_of(name, inputs[i]));
      continue;
    }
    TensorType type{DType::f32, inputs[i].shape};
    type.shape[0] = rows;
    importer.give(name, {expr_of(network, graph.input(type, {static_cast<int>(kInputSlots + i)})),
                         inputs[i].type});
  }
  for (const Operand& output : importer.run()) {
    Output& own = outputs_.emplace_back(Output{output.type, output.x.shape()});
    if (is_constant(output.x)) {
      own.constant = numbers_of(output.x);
    } else {
      graph.output(value_of(network, output.x), {static_cast<int>(outputs_.size()) - 1});
    }
  }
  shapes_ = std::make_shared<std::map<std::string, Shape>>(importer.shapes());
  for (const auto& [indices, extent, operation] : importer.get_index_checks()) {
    // The product is a value of its own, even if the indices are an input or an output.
    graph.output(value_of(network, indices * 1),
                 {static_cast<int>(outputs_.size() + checks_.size())});
    checks_.emplace_back(extent, operation);
  }
  graph.prune();
}

bool Session::has_independent_rows(const Session& other) const {
  return std::ranges::none_of(outputs_,
                              [](const Output& output) { return output.constant.has_value(); }) &&
         are_rows_independent({network_.get_graph(), rows_},
                              {other.network_.get_graph(), other.rows_}, outputs_.size());
}

Literals Session::run(const Literals& inputs, int64_t first) {
  if (!is_compiled_) compile();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs_[kInputSlots + i].empty())
      copy_rows(inputs[i], first, inputs_[kInputSlots + i].as<float>());
  }
  if (program_) program_->run(inputs_, results_);
  backend_.finish();
  for (size_t i = 0; i < checks_.size(); ++i) {
    for (const float index : results_[outputs_.size() + i].as<const float>())
      require_index(index, checks_[i].extent, checks_[i].operation);
  }
  Literals literals;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto& [type, shape, constant] = outputs_[i];
    const std::span computed = results_[i].as<const float>();
    Literal& literal = literals.emplace_back(Literal{type, shape});
    if (is_float(type)) {
      literal.floats = constant
                           ? Buffer::holding(std::vector<float>(constant->begin(), constant->end()))
                           : Buffer::copy_of(std::as_bytes(computed));
      continue;
    }
    literal.wholes = constant.value_or(std::vector<double>(computed.begin(), computed.end()));
    if (!std::ranges::all_of(literal.wholes, [most = constant ? 0x1p53 : 0x1p24](double x) {
          return std::fabs(x) < most;
        }))
      throw InputError(
          "output {} has whole numbers that are undefined, or too large to compute exactly", i);
  }
  return literals;
}

void Session::compile() {
  const Graph& graph = network_.graph();
  const MemoryPlan plan = plan_memory(graph);
  size_t bytes = plan.arena_bytes;
  for (const size_t output : plan.output_bytes) bytes += 2 * output;
  if (bytes > usable_memory_bytes())
    throw InputError("{}: it needs {:.0f} GiB of memory, which this machine lacks", origin_,
                     bytes / 0x1p30);
  for (const auto& [value, port] : graph.inputs()) {
    if (port.slot >= kInputSlots)
      inputs_[port.slot] = backend_.allocate_host(graph.type(value).bytes());
  }
  results_.resize(outputs_.size() + checks_.size());
  for (size_t i = 0; i < plan.output_bytes.size(); ++i)
    results_[i] = backend_.allocate_host(plan.output_bytes[i]);
  for (const Segment segment : kSegments) {
    const Buffer values = Buffer::allocate(network_.layout().bytes(segment, DType::f32));
    network_.layout().initialize(0, segment, 0, values.as<float>());
    if (!values.empty()) inputs_[segment] = backend_.make_resident(values);
  }
  if (!graph.outputs().empty()) program_ = backend_.compile(graph);
  is_compiled_ = true;
}

}  // namespace troupe::onnx
