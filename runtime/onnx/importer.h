#pragma once

#include "runtime/models/expr/ops.h"
#include "runtime/onnx/model.h"

namespace troupe::onnx {

/// Whole numbers and booleans are floats in the graph, and exact doubles in constants.
struct Operand {
  Expr x;
  Element type = Element::f32;
  /// For Rebatch: how many places lie outside the batch in the axis that holds it.
  int64_t outside_batch = 1;
};

/// A model that was exported for one batch size has that size in its constants. Its shapes at that
/// size show where they stand for the batch. It is a guess, which the caller must verify.
struct Rebatch {
  int64_t from = 1;
  int64_t to = 1;
  std::shared_ptr<const std::map<std::string, Shape>> shapes;
};

/// Indices that depend on the samples, and must lie from -extent to extent - 1.
struct IndexCheck {
  Expr indices;
  int64_t extent = 0;
  std::string operation;  ///< As "Gather `y`".
};

/// Adds a model's operations to a network, as Troupe's own ops.
class Importer {
 public:
  /// For `Use::training`, the network decides whether batch norm and dropout train.
  Importer(const Model& model, Network& network, Use use, std::optional<Rebatch> rebatch = {})
      : model_(model), network_(network), use_(use), rebatch_(std::move(rebatch)) {}

  void give(const std::string& name, Operand operand);
  /// Floats become a parameter with these values; whole numbers become a constant.
  Operand operand_of(const std::string& name, const Literal& literal);
  /// Once all inputs are given. Throws InputError, naming the operation at fault.
  std::vector<Operand> run();
  std::vector<Operand> run(const Body& body);

  const Operand& at(const std::string& name) const;
  std::map<std::string, Shape> shapes() const;

  /// In training, a bad index gives NaN, which ends the job.
  void add_index_check(IndexCheck check) {
    if (use_ == Use::as_written && !is_constant(check.indices) && size_of(check.indices) > 0)
      index_checks_.push_back(std::move(check));
  }
  const std::vector<IndexCheck>& get_index_checks() const { return index_checks_; }

  const Model& get_model() const { return model_; }
  int opset() const { return model_.opset; }
  Network& network() const { return network_; }
  Use use() const { return use_; }
  const std::optional<Rebatch>& rebatch() const { return rebatch_; }

 private:
  const Model& model_;
  Network& network_;
  Use use_;
  std::optional<Rebatch> rebatch_;
  std::map<std::string, Operand> operands_;
  std::vector<IndexCheck> index_checks_;
  int64_t constant_elements_ = 0;
};

/// Throws InputError, which names `operation`, unless `index` lies from -extent to extent - 1.
void require_index(double index, int64_t extent, std::string_view operation);

Expr constant_of(const Literal& literal);

}  // namespace troupe::onnx
