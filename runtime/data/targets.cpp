#include "runtime/data/targets.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace troupe {

Targets::Targets(const Split& split, LossKind loss, int64_t outputs)
    : labels_(split.labels), loss_(loss), outputs_(outputs) {
  const std::string file = split.files.labels;
  const int64_t width = labels_.type.columns();
  are_classes_ = loss == LossKind::cross_entropy || width != outputs;
  if (width != 1 && width != outputs)
    throw InputError("{} has {} labels a sample, but the model has {} outputs", file, width,
                     outputs);
  if (width != 1 && are_classes_) {
    throw InputError(
        "{} has {} labels a sample, but cross_entropy takes one class number; for a label on each "
        "output, set model.loss to binary_cross_entropy or squared_error",
        file, width);
  }
  const std::span labels = labels_.buffer.as<const float>();
  for (size_t i = 0; i < labels.size(); ++i) {
    const float label = labels[i];
    if (are_classes_ && (label < 0 || label >= outputs || label != std::floor(label))) {
      throw InputError(
          "{}: sample {} has the label {}, but the model's {} outputs stand for the "
          "classes 0 to {}",
          file, i, label, outputs, outputs - 1);
    }
    if (!are_classes_ && loss == LossKind::binary_cross_entropy && (label < 0 || label > 1)) {
      throw InputError("{}: sample {} has the label {}, but binary_cross_entropy needs 0 to 1",
                       file, i / width, label);
    }
  }
}

std::span<const float> Targets::labels_of(size_t sample) const {
  const size_t width = labels_.type.columns();
  return labels_.buffer.as<const float>().subspan(sample * width, width);
}

void Targets::write(std::span<const Pick> picks, const Buffer& targets) const {
  for (size_t i = 0; i < picks.size(); ++i) {
    const std::span labels = labels_of(picks[i].image);
    if (loss_ == LossKind::cross_entropy) {
      targets.as<int32_t>()[i] = static_cast<int32_t>(labels[0]);
      continue;
    }
    const std::span row = targets.as<float>().subspan(i * outputs_, outputs_);
    if (are_classes_) {
      std::ranges::fill(row, 0.0F);
      row[static_cast<size_t>(labels[0])] = 1;
    } else {
      std::ranges::copy(labels, row.begin());
    }
  }
}

std::pair<uint32_t, uint32_t> Targets::classes_of(size_t sample,
                                                  std::span<const float> scores) const {
  const float label = labels_of(sample)[0];
  if (!are_classes_) return {label > 0.5F, scores[0] > 0};
  return {std::lround(label), std::ranges::max_element(scores) - scores.begin()};
}

bool Targets::is_correct(size_t sample, std::span<const float> scores) const {
  if (has_classes()) {
    const auto [truth, guess] = classes_of(sample, scores);
    return truth == guess;
  }
  const std::span labels = labels_of(sample);
  return std::ranges::equal(scores, labels,
                            [](float score, float label) { return (score > 0) == (label > 0.5F); });
}

}  // namespace troupe
