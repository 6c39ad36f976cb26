#pragma once

#include <span>

#include "runtime/data/dataset.h"
#include "runtime/graph/formulas/loss.h"
#include "runtime/graph/formulas/pick.h"

namespace troupe {

/// A split's labels, as a loss over `outputs` scores wants them. A single label for several scores
/// is a class; otherwise a sample has one label for each score.
class Targets {
 public:
  /// Throws InputError, naming the file and the sample, for a label that the loss cannot take.
  Targets(const Split& split, LossKind loss, int64_t outputs);

  /// Writes the picked samples' targets, in the form that target_type gives.
  void write(std::span<const Pick> picks, const Buffer& targets) const;

  /// Whether a prediction can be right or wrong. A regression's cannot.
  bool has_accuracy() const { return are_classes_ || loss_ == LossKind::binary_cross_entropy; }
  /// Whether a sample belongs to one class: one of several outputs, or 0 or 1 for a single output.
  bool has_classes() const { return are_classes_ || (has_accuracy() && outputs_ == 1); }
  /// The sample's class, and the one that the scores stand for.
  std::pair<uint32_t, uint32_t> classes_of(size_t sample, std::span<const float> scores) const;
  bool is_correct(size_t sample, std::span<const float> scores) const;

  std::span<const float> labels_of(size_t sample) const;

 private:
  Tensor labels_;
  LossKind loss_;
  int64_t outputs_;
  bool are_classes_;
};

}  // namespace troupe
