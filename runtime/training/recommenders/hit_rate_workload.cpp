#include <fmt/format.h>

#include "runtime/core/arithmetic.h"
#include "runtime/core/prefetch.h"
#include "runtime/retrieval/ranking.h"
#include "runtime/text/cells.h"
#include "runtime/text/numbers.h"
#include "runtime/training/recommenders/block_shelf.h"
#include "runtime/training/workloads.h"

namespace troupe {
namespace {

struct HitRateCourse {
  HitRateCourse(const Job& job, const Cache& cache, const Hosting& hosting)
      : data(job.hit_rate->files, cache, hosting.listener()),
        eval(job.eval),
        similarity(job.hit_rate->similarity) {
    const size_t vectors_each =
        std::max<size_t>(data.query_vectors.size() / data.width / data.query_count(), 1);
    unit_size = ceil_div(Searcher::queries_at_once(item_count(), data.width, eval.top_ks.back()),
                         vectors_each);
  }

  size_t item_count() const { return data.candidates.items().size(); }

  Truth truth_of(size_t query) const {
    Truth truth{.count = data.truth.of(query).size()};
    data.candidates.add_places(data.truth.of(query), truth.items);
    return truth;
  }

  Embeddings data;
  EvalSettings eval;
  Similarity similarity;
  size_t unit_size = 1;
};

/// Two columns of the details. Each entry ends with a comma.
struct Lists {
  std::string ids;
  std::string distances;

  void append_to(std::string& line) const {
    append_cell(line += '\t', std::string_view(ids).substr(0, ids.size() - 1), '\t');
    (line += '\t').append(distances, 0, distances.size() - 1);
  }
};

class HitRateDevice final : public Device {
 public:
  HitRateDevice(const DevicePool& devices, int worker, std::shared_ptr<const HitRateCourse> course)
      : course_(std::move(course)),
        data_(course_->data),
        backend_(devices.for_worker(worker)),
        shelf_(*backend_, devices.threads(), course_->eval, course_->similarity,
               course_->item_count(), data_.width) {}

  DeviceInfo info() const override { return {backend_->description()}; }
  Learnt train(const DeviceTask& /*task*/) override {
    throw std::logic_error("a hit-rate job has no batches");
  }

  Scored score(const DeviceTask& task) override {
    const Range unit = part_of({0, data_.query_count()}, task.index, course_->unit_size);
    std::vector<Query> searches;
    std::vector<size_t> ends{0};
    for (size_t query = unit.first; query < unit.end(); ++query) {
      if (!data_.truth.of(query).empty()) add_searches(query, searches);
      ends.push_back(searches.size());
    }
    search(searches);

    Tally tally{.samples = unit.count};
    std::string details;
    for (size_t i = 0; i < unit.count; ++i) {
      const std::span own = std::span(searches).subspan(ends[i], ends[i + 1] - ends[i]);
      const Truth truth = course_->truth_of(unit.first + i);
      tally_query(own, truth, course_->eval.top_ks, tally);
      if (truth.count > 0)
        add_details(unit.first + i, retrieved(own, course_->eval.top_ks.back()), truth, details);
    }
    tally.detail = Buffer::holding(std::move(details));
    return tally;
  }

 private:
  void add_searches(size_t query, std::vector<Query>& searches) const {
    std::vector<uint32_t> excluded;
    data_.candidates.add_places(data_.excluded.of(data_.query_names[query]), excluded);
    const std::span numbers = data_.vectors_of(query);
    for (auto first = numbers.begin(); first != numbers.end(); first += data_.width)
      searches.push_back({std::vector(first, first + data_.width), excluded});
  }

  void search(std::span<Query> searches) {
    const std::span numbers = std::as_bytes(data_.item_vectors);
    const Buffer all(course_, const_cast<std::byte*>(numbers.data()), numbers.size());
    for (Range needed = shelf_.scan_kept(0, searches); needed.count > 0 && !searches.empty();) {
      const std::span rows = data_.candidates.items().subspan(needed.first, needed.count);
      const Range scanned = std::exchange(
          needed, shelf_.scan(needed, {data_.width, all, {rows.begin(), rows.end()}}, searches));
      if (!shelf_.has(scanned)) forget_pages(numbers);
    }
  }

  /// EasyRec's columns: id, topk_ids, topk_dists, hitrate, bad_ids, bad_dists.
  void add_details(size_t query, const std::vector<Match>& matches, const Truth& truth,
                   std::string& details) const {
    const std::span items = data_.candidates.items();
    for (const Match& match : matches) prefetch(&items[match.item]);
    for (const Match& match : matches) prefetch(&data_.item_ids.keys()[items[match.item]]);
    Lists all;
    Lists bad;
    size_t hits = 0;
    for (const Match& match : matches) {
      const size_t id_start = all.ids.size();
      const size_t distance_start = all.distances.size();
      append_cell(all.ids, data_.item_ids.written(items[match.item]), ',');
      append_number(all.distances,
                    course_->similarity == Similarity::l2 ? 0 - match.score : match.score);
      all.ids += ',';
      all.distances += ',';
      if (truth.has(match.item)) {
        ++hits;
      } else {
        bad.ids.append(all.ids, id_start);
        bad.distances.append(all.distances, distance_start);
      }
    }
    append_cell(details, data_.query_ids.written(data_.query_names[query]), '\t');
    all.append_to(details);
    details += fmt::format("\t{}", static_cast<double>(hits) / truth.count);
    bad.append_to(details);
    details += '\n';
  }

  std::shared_ptr<const HitRateCourse> course_;
  const Embeddings& data_;
  std::unique_ptr<Backend> backend_;
  BlockShelf shelf_;
};

void check_truth(const HitRateCourse& course, const Job& job, const Hosting& hosting) {
  const Embeddings& data = course.data;
  uint64_t without = 0;
  uint64_t unknown = 0;
  uint64_t known = 0;
  for (size_t query = 0; query < data.query_count(); ++query) {
    const Truth truth = course.truth_of(query);
    without += truth.count == 0 ? 1 : 0;
    known += truth.items.size();
    unknown += truth.count - truth.items.size();
  }
  if (without == data.query_count())
    throw InputError("no query in {} has a true item", job.hit_rate->files.truth[0].string());
  hosting.tell(fmt::format("{} items of width {}, {} queries", course.item_count(), data.width,
                           data.query_count()));
  if (without > 0)
    hosting.tell(fmt::format("{} queries have no true items, and are left out", without));
  if (unknown > 0) {
    const std::string example = shown(data.item_ids.written(course.item_count()));
    if (known == 0) {
      throw InputError("no true item is among the items; true ones look like {}, and items like {}",
                       example, shown(data.item_ids.written(0)));
    }
    hosting.tell(
        fmt::format("{} true items, such as {}, are not among the items, and count as misses",
                    unknown, example));
  }
  if (data.repeated_truth_items > 0)
    hosting.tell(fmt::format("{} true items are listed twice for their query, and count once",
                             data.repeated_truth_items));
}

}  // namespace

Workload hit_rate_workload(const Job& job, const Hosting& hosting, const Devices& devices) {
  // Files that are mapped outlast their names.
  std::optional<PrivateFolder> own_folder;
  const Cache cache{hosting.scratch.empty() ? own_folder.emplace().path() : hosting.scratch, false};
  const auto course = std::make_shared<const HitRateCourse>(job, cache, hosting);
  check_truth(*course, job, hosting);

  Workload workload{job, plan_of(job.train, 1)};
  workload.identity = {
      {"model", "hit_rate"},
      {"data set", fmt::format("checksum {:016x}", course->data.checksum)},
      {"metric", std::array{"ip", "l2", "cosine"}.at(static_cast<size_t>(course->similarity))},
      {"top_k", fmt::to_string(fmt::join(job.eval.top_ks, ","))}};
  workload.evaluation_units = ceil_div(course->data.query_count(), course->unit_size);
  workload.make_scoreboard = [ks = job.eval.top_ks] { return make_ranking_scoreboard(ks, true); };
  workload.metric_names = ranking_metric_names(job.eval.top_ks, true);
  workload.make_device = [devices, course](int worker) {
    return std::make_unique<HitRateDevice>(*devices, worker, course);
  };
  return workload;
}

}  // namespace troupe
