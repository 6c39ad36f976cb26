#pragma once

#include "runtime/core/file.h"
#include "runtime/report/observer.h"

namespace troupe {

/// Writes the details of an evaluation's units as they come. The file appears once all are in.
class Details final : public Observer {
 public:
  explicit Details(std::filesystem::path file) : path_(std::move(file)) {}

  void on_evaluation_opened(uint64_t /*lease*/) override { draft_.emplace(path_); }
  void on_unit(const Tally& tally) override {
    draft_.value().add({tally.detail.as<char>().data(), tally.detail.size()});
  }
  void on_evaluation(double /*epochs_done*/, const Metrics& /*metrics*/) override {
    draft_.value().commit();
  }

 private:
  std::filesystem::path path_;
  std::optional<DraftFile> draft_;
};

}  // namespace troupe
