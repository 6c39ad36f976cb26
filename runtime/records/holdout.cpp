#include "runtime/records/holdout.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "runtime/core/random.h"
#include "runtime/records/cache.h"

namespace troupe {
namespace {

using IsHeld = std::function<bool(size_t sample)>;

/// A sample's time, if the data has one, and then its place in the files.
using Moment = std::pair<long double, size_t>;

long double get_time(const Samples& samples, size_t sample, const HoldoutOptions& options) {
  if (!samples.has_time()) return 0;
  const long double time = samples.time(sample, samples.schema().size() - 1);
  return options.rounds_times ? static_cast<double>(time) : time;
}

/// The units per second in which `time` is a Unix time before the year 5138.
long double infer_time_unit(long double time) {
  long double unit = 1;
  while (unit < 1e9L && time >= 1e11L * unit) unit *= 1000;
  return unit;
}

/// The earliest and the latest time. Throws InputError if they are Unix times in different units.
std::pair<long double, long double> find_time_range(const Samples& samples,
                                                    const HoldoutOptions& options) {
  long double earliest = INFINITY;
  long double latest = -INFINITY;
  samples.for_each([&](size_t sample) {
    const long double time = get_time(samples, sample, options);
    earliest = std::min(earliest, time);
    latest = std::max(latest, time);
  });
  const auto is_in_this_century = [](long double time) {
    const long double seconds = time / infer_time_unit(time);
    return seconds > 1e9L && seconds < 4e9L;
  };
  if (is_in_this_century(earliest) && is_in_this_century(latest) &&
      infer_time_unit(earliest) != infer_time_unit(latest)) {
    throw InputError(
        "the column `{}` mixes units, such as seconds and milliseconds: it has {:.0f} and {:.0f}",
        samples.schema().back().name, earliest, latest);
  }
  return {earliest, latest};
}

IsHeld select_since(const Samples& samples, const Holdout& rule, const HoldoutOptions& options) {
  const auto [earliest, latest] = find_time_range(samples, options);
  long double start = rule.value * (rule.is_date ? infer_time_unit(latest) : 1);
  if (options.rounds_times) start = static_cast<double>(start);
  if (start <= earliest || start > latest) {
    throw InputError(
        "data.{} has no rows: `since` is {:.0f}, and the column `{}` runs from {:.0f} to {:.0f}. "
        "Check the unit; a date counts as a Unix time",
        start > latest ? options.split_name : "train", start, samples.schema().back().name,
        earliest, latest);
  }
  return [=, &samples, &options](size_t sample) {
    return get_time(samples, sample, options) >= start;
  };
}

IsHeld latest_of_each_user(const Samples& samples, const Holdout& rule,
                           const HoldoutOptions& options) {
  if (samples.has_time() && !options.rounds_times) find_time_range(samples, options);
  const auto get_moment = [&](size_t sample) {
    return Moment(get_time(samples, sample, options), sample);
  };
  const size_t column = std::ranges::find(samples.schema(), rule.user_column, &Column::name) -
                        samples.schema().begin();
  // One more than is held out. A sample is held if it is later than the earliest of them.
  const size_t count = std::lround(rule.value) + 1;
  constexpr Moment kNone{-INFINITY, 0};
  std::vector<Moment> latest;
  samples.for_each([&](size_t sample) {
    for (const size_t user : samples.ids(sample, column)) {
      latest.resize(std::max(latest.size(), (user + 1) * count), kNone);
      Moment& earliest = *std::min_element(&latest[user * count], &latest[user * count] + count);
      earliest = std::max(earliest, get_moment(sample));
    }
  });
  std::vector<Moment> last_kept(latest.size() / count, {INFINITY, 0});
  for (size_t i = 0; i < latest.size(); ++i) {
    if (latest[i] != kNone) last_kept[i / count] = std::min(last_kept[i / count], latest[i]);
  }
  return [&samples, column, get_moment, last_kept = std::move(last_kept)](size_t sample) {
    const std::span user = samples.ids(sample, column);
    return !user.empty() && get_moment(sample) > last_kept[user[0]];
  };
}

/// Gives each row a key that depends on its cells, but not on their order, or on the row's
/// position.
class RowHasher {
 public:
  RowHasher(const Samples& samples, const HoldoutOptions& options)
      : samples_(samples), dictionaries_(options.dictionaries) {
    for (size_t column = 0; column < samples.schema().size(); ++column) {
      if (samples.schema()[column].kind <= Column::Kind::number &&
          std::ranges::contains(options.hashed_columns, get_hashed_name(samples.schema()[column])))
        columns_.push_back(column);
    }
  }

  /// Equal rows are numbered, or a frequent row would be wholly on one side. Only recent rows are
  /// remembered, which bounds the memory.
  uint64_t compute_key(size_t sample) {
    const uint64_t hash = hash_cells(sample);
    Slot& slot = slots_.as<Slot>()[hash % kSlotCount];
    slot = {hash, slot.hash == hash ? slot.repeat_count + 1 : 0};
    return hash + mix(slot.repeat_count);
  }

 private:
  struct Slot {
    uint64_t hash;
    uint64_t repeat_count;
  };
  static constexpr size_t kSlotCount = size_t{1} << 18U;

  uint64_t hash_cells(size_t sample) const {
    uint64_t sum = 1;
    for (const size_t index : columns_) {
      const Column& column = samples_.schema()[index];
      if (column.kind == Column::Kind::number) {
        sum += mix(~uint64_t{std::bit_cast<uint32_t>(samples_.number(sample, index))});
        continue;
      }
      for (const IdIndex id : samples_.ids(sample, index))
        sum += mix(dictionaries_[column.vocabulary].vocabulary().keys()[id]);
    }
    return mix(sum);
  }

  const Samples& samples_;
  std::span<const Dictionary> dictionaries_;
  std::vector<size_t> columns_;
  Buffer slots_ = Buffer::allocate(kSlotCount * sizeof(Slot));
};

/// A row must stay on its side from one day's log to the next, or a warm start would be tested on
/// what it has learnt.
IsHeld random_share(const Samples& samples, double share, const HoldoutOptions& options) {
  return [&samples, &options, share, hasher = RowHasher(samples, options)](size_t sample) mutable {
    const auto get_key = [&](Side side) {
      return options.dictionaries[side].vocabulary().keys()[samples.key(sample, side)];
    };
    uint64_t key = sample;
    if (samples.schema()[0].kind == Column::Kind::key) key = mix(get_key(kUser)) ^ get_key(kItem);
    if (!options.hashed_columns.empty()) key = hasher.compute_key(sample);
    return mix(mix(key) + options.salt) * 0x1p-64 < share;
  };
}

}  // namespace

void cut_holdout(const Samples& samples, const Holdout& rule, const HoldoutOptions& options,
                 NpyWriter kept, NpyWriter held) {
  IsHeld is_held;
  if (rule.kind == Holdout::Kind::since) is_held = select_since(samples, rule, options);
  if (rule.kind == Holdout::Kind::last) is_held = latest_of_each_user(samples, rule, options);
  if (rule.kind == Holdout::Kind::fraction)
    is_held = random_share(samples, static_cast<double>(rule.value), options);
  samples.for_each(
      [&](size_t sample) { (is_held(sample) ? held : kept).add(samples.record(sample)); });
  kept.finish();
  held.finish();
}

void require_disjoint_splits(const RecordFiles& files) {
  // Links give one file several paths, and the cache holds an S3 object once for each pattern.
  const auto get_file_id = [](const std::filesystem::path& file) {
    if (const auto object = Cache::find_name_in_entry(file)) return "s3://" + *object;
    struct stat status{};
    stat(file.c_str(), &status);
    return fmt::format("{} {}", status.st_dev, status.st_ino);
  };
  const auto training_ids =
      find_files(files.train) | std::views::transform(get_file_id) | std::ranges::to<std::set>();
  for (const auto& [key, patterns] :
       {std::pair{"test", files.test.files}, {"validation", files.validation.files}}) {
    if (patterns == files.train) continue;
    for (const std::filesystem::path& file : find_files(patterns)) {
      if (!training_ids.contains(get_file_id(file))) continue;
      throw InputError(
          "{} is in both data.train and data.{}, so the model would be scored on rows that it was "
          "trained on; leave it out of data.train",
          Cache::find_name_in_entry(file) ? get_file_id(file) : file.string(), key);
    }
  }
}

}  // namespace troupe
