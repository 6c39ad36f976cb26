#include "runtime/report/tensorboard/event_folder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/report/tensorboard/event_file.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

const Words kTrainingWords{"train", "training", "batch"};
const Words kEvaluationWords{"eval", "evaluation", "test", "testing", "val", "valid", "validation"};

Words words_of(const std::string& name) {
  std::string spaced;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !spaced.empty() && absl::ascii_islower(spaced.back()))
      spaced += ' ';
    spaced += letter;
  }
  Words words =
      absl::StrSplit(absl::AsciiStrToLower(spaced), absl::ByAnyChar("/_-. "), absl::SkipEmpty());
  std::ranges::replace(words, std::string("acc"), std::string("accuracy"));
  return words;
}

bool mentions(const std::string& name, const Words& marks) {
  const Words words = words_of(name);
  return std::ranges::find_first_of(words, marks) != words.end();
}

/// A subfolder's name may be that of an experiment, so only its last word counts, and only if the
/// tag itself does not tell.
bool is_marked(const std::string& subfolder, const std::string& tag, const Words& marks) {
  const Words folder = words_of(subfolder);
  if (mentions(tag, kTrainingWords) || mentions(tag, kEvaluationWords)) return mentions(tag, marks);
  return !folder.empty() && (mentions(folder.back(), marks));
}

/// "Loss/test", "val_loss" and Keras's "epoch_loss" all measure the loss.
Words measure_of(const std::string& tag) {
  Words words = words_of(tag);
  std::erase_if(words, [](const std::string& word) {
    return word == "epoch" || std::ranges::contains(kEvaluationWords, word);
  });
  return words;
}

}  // namespace

EventFolder::EventFolder(const fs::path& folder) {
  std::set<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      if (entry.is_regular_file() && name.contains("tfevents") && !name.starts_with('.'))
        files.insert(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot read the folder {}: {}", folder.string(), error.code().message());
  }
  if (files.empty())
    throw InputError("{} holds neither a run of Troupe nor TensorBoard's event files",
                     folder.string());
  for (const fs::path& file : files) read(file, file.lexically_relative(folder).parent_path());
}

void EventFolder::Scalars::withdraw_from(int64_t step) {
  std::erase_if(points, [&](Point point) { return point.step >= step; });
}

void EventFolder::read(const fs::path& file, const std::string& subfolder) {
  const auto on_scalar = [&](const std::string& tag, int64_t step, double value) {
    const std::string name = subfolder.empty() ? tag : subfolder + "/" + tag;
    Scalars& scalars = series_.try_emplace(name, subfolder, tag).first->second;
    // A program that was started again writes a new file, and may repeat steps.
    if (scalars.last_file.native() != file.native()) {
      scalars.withdraw_from(step);
      scalars.last_file = file;
    }
    scalars.points.push_back({step, value});
  };
  const auto on_start = [&](int64_t step) {
    for (auto& [name, scalars] : series_) {
      if (scalars.subfolder == subfolder) scalars.withdraw_from(step);
    }
  };
  read_events(file, {on_scalar, on_start});
}

std::string EventFolder::find(const Check& check) const {
  const std::string& metric = check.metric;
  const bool is_plain = measure_of(metric) == words_of(metric) && !metric.contains('/');
  if (!is_plain && series_.contains(metric)) return metric;
  const auto matching = [&](const auto& is_wanted) {
    Words found;
    for (const auto& [name, scalars] : series_) {
      if ((mentions(metric, kTrainingWords) ||
           !is_marked(scalars.subfolder, scalars.tag, kTrainingWords)) &&
          is_wanted(scalars.subfolder, scalars.tag))
        found.push_back(name);
    }
    return found;
  };
  // Beside a series that is marked as an evaluation's, a bare one is usually that of training.
  Words found = matching([&](const std::string& subfolder, const std::string& tag) {
    return is_plain && is_marked(subfolder, tag, kEvaluationWords) &&
           measure_of(tag) == words_of(metric);
  });
  // Troupe marks its training series, and its bare ones are those of the test split.
  if (series_.contains(metric) && series_.contains("train/staleness") &&
      series_.contains("train/samples_per_second"))
    return metric;
  if (found.empty()) {
    found = matching([&](const std::string&, const std::string& tag) {
      return (is_plain ? measure_of(tag) : words_of(tag)) == words_of(metric);
    });
  }
  if (found.size() > 1) {
    throw InputError("{}: `{}` could mean {}; name one of them in full", check.origin, metric,
                     fmt::join(found, " or "));
  }
  return found.empty() ? "" : found[0];
}

std::vector<double> EventFolder::values_of(const std::string& name) const {
  std::vector<double> values;
  if (!series_.contains(name)) return values;
  for (const Point point : series_.at(name).points) values.push_back(point.value);
  return values;
}

std::vector<std::string> EventFolder::names() const {
  Words names;
  for (const auto& entry : series_) names.push_back(entry.first);
  return names;
}

}  // namespace troupe
