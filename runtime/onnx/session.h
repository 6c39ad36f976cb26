#pragma once

#include "runtime/graph/backend.h"
#include "runtime/onnx/importer.h"

namespace troupe::onnx {

using Literals = std::vector<Literal>;
using Shapes = std::shared_ptr<const std::map<std::string, Shape>>;

/// The model, for inputs of certain shapes. The first run compiles it.
class Session {
 public:
  /// Those inputs that are `batched` may have other values in each run, and have `rows` samples.
  Session(const Model& model, const Literals& inputs, const std::vector<bool>& batched,
          int64_t rows, Backend& backend, Use use, std::optional<Rebatch> rebatch = {});

  const Shapes& shapes() const { return shapes_; }

  /// Whether each output's row provably depends only on that row of the inputs. `other` is the same
  /// model for another number of rows.
  bool has_independent_rows(const Session& other) const;

  /// A batched input gives its samples from `first` on, and repeats the nearest where it has none.
  /// Throws InputError for an index that is out of range.
  Literals run(const Literals& inputs, int64_t first);

 private:
  struct Output {
    Element type;
    Shape shape;
    std::optional<std::vector<double>> constant;
  };

  struct CheckedIndices {
    int64_t extent;
    std::string operation;
  };

  void compile();

  Backend& backend_;
  std::string origin_;
  int64_t rows_;
  Network network_{{}, {}};
  std::vector<CheckedIndices> checks_;  ///< Their indices follow the outputs among the results.
  bool is_compiled_ = false;
  std::vector<Output> outputs_;
  std::vector<Buffer> inputs_;
  std::vector<Buffer> results_;
  Shapes shapes_;
  std::unique_ptr<Program> program_;
};

}  // namespace troupe::onnx
