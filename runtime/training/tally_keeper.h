#pragma once

#include "runtime/data/targets.h"
#include "runtime/eval/users_metrics.h"
#include "runtime/training/step_runner.h"

namespace troupe {

/// Adds up what scoring steps say about the samples of one unit.
class TallyKeeper {
 public:
  explicit TallyKeeper(const UsersMetrics& metrics) : metrics_(metrics) {}

  /// `step` has scored these samples of `targets`.
  void add(const Step& step, const Targets& targets, Range samples) {
    const std::span losses = step.fields.losses.in<const float>(step.report);
    const size_t width = step.fields.scores.type.columns();
    for (size_t i = 0; i < samples.count; ++i) {
      const std::span scores =
          step.fields.scores.in<const float>(step.report).subspan(i * width, width);
      const size_t sample = samples.first + i;
      ++tally_.samples;
      tally_.loss_sum += losses[i];
      metrics_.add(scores, targets.labels_of(sample), tally_);
      if (!targets.has_accuracy()) continue;
      ++tally_.judged;
      if (targets.is_correct(sample, scores)) ++tally_.correct;
      if (!targets.has_classes()) continue;
      const auto [truth, guess] = targets.classes_of(sample, scores);
      guesses_.push_back({truth, guess});
    }
  }

  Tally take() {
    tally_.detail = Buffer::holding(std::move(guesses_));
    return std::move(tally_);
  }

 private:
  const UsersMetrics& metrics_;
  Tally tally_;
  std::vector<Guess> guesses_;
};

}  // namespace troupe
