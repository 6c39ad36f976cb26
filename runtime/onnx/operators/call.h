#pragma once

#include <set>

#include "runtime/core/error.h"
#include "runtime/onnx/importer.h"

namespace troupe::onnx {

using Wholes = std::vector<int64_t>;

/// One operation, as its operator sees it. An input or an attribute that the operator never asks
/// for is refused, so nothing is silently ignored. Every mistake is an InputError.
class Call {
 public:
  Call(Importer& importer, const Operation& operation)
      : importer_(importer), operation_(operation) {}

  Importer& importer() const { return importer_; }
  const Operation& operation() const { return operation_; }
  int opset() const { return importer_.opset(); }

  size_t input_count() const { return operation_.inputs.size(); }
  bool has(size_t input) const {
    return input < input_count() && !operation_.inputs[input].empty();
  }
  const Operand& operand(size_t input);
  Expr in(size_t input) { return operand(input).x; }
  std::optional<Expr> maybe(size_t input) {
    return has(input) ? std::optional(in(input)) : std::nullopt;
  }
  Element type() { return operand(0).type; }
  /// These three are of an input that does not depend on the samples.
  std::vector<double> numbers(size_t input);
  double number(size_t input, double usual);
  Wholes wholes(size_t input);

  const Attribute* attribute(const std::string& name);
  double number(const std::string& name, double usual);
  int64_t whole(const std::string& name, int64_t usual);
  std::string text(const std::string& name, const std::string& usual);
  /// Later opsets take many lists as inputs. Nothing if it is neither.
  std::optional<Wholes> list(const std::string& name, size_t input = SIZE_MAX);
  /// An attribute that is an axis of the first input.
  int axis(int64_t usual) { return axis_of(in(0), whole("axis", usual)); }

  /// Has a prediction refuse `indices` unless all lie in an axis of this extent.
  void check_indices(const Expr& indices, int64_t extent);

  size_t output_count() const { return operation_.outputs.size(); }
  /// Gives the next output; by default, of the first input's type.
  void give(const Expr& x, std::optional<Element> type = {},
            std::optional<int64_t> outside_batch = {});
  /// The same for a result of arithmetic, which a whole type cuts off or wraps around.
  void give_number(const Expr& x, std::optional<Element> type = {});
  void finish();

 private:
  Importer& importer_;
  const Operation& operation_;
  std::set<size_t> read_inputs_;
  std::set<std::string> read_attributes_;
  size_t given_ = 0;
};

using Operators = std::map<std::string, std::function<void(Call&)>>;
const Operators& operators();

void add_arithmetic(Operators& table);
void add_indexing(Operators& table);
void add_layers(Operators& table);
void add_reductions(Operators& table);
void add_shaping(Operators& table);
void add_windows(Operators& table);

// What several operators need.

void require(bool holds, std::string_view problem);
Expr equal(const Expr& a, const Expr& b);
Expr truncated(const Expr& x);
/// 0, 1, ... along one axis of a tensor of this rank.
Expr counting(int64_t count, int axis = 0, int rank = 1);
std::vector<int> axes_of(const Expr& x, const Wholes& axes);
std::vector<int> axes_from(const Expr& x, int first);
/// Drops axes of extent 1.
Expr without(const Expr& x, const std::vector<int>& axes);
/// x, with `fill` before and after it along the axis. Negative counts cut it.
Expr padded(const Expr& x, int axis, int64_t before, int64_t after, double fill = 0);
/// For each index, the element of x that it names along the axis.
Expr gather_elements(const Expr& x, const Expr& indices, int axis);

}  // namespace troupe::onnx
