#include "runtime/retrieval/ranking.h"
#include "runtime/training/recommenders/tower_batches.h"

namespace troupe {
namespace {

struct TowerCourse {
  TowerCourse(const Job& job, const Hosting& hosting)
      : model(std::get<TwoTowerSettings>(job.recommender->model)),
        data(model.recipe(job.recommender->files), hosting.inherited_catalogue, hosting.listener()),
        plan(plan_of(job.train, data.splits[kTrain].size())),
        eval(job.eval) {
    for (const SplitName split : {kTest, kValidation}) {
      users[split] = users_in(data.catalogue.items_of_users[split]);
      units.counts[split] = users[split].size();
    }
    units.unit_size =
        Searcher::queries_at_once(candidate_count(), model.vector_width(), eval.top_ks.back());
  }

  size_t candidate_count() const { return data.catalogue.candidates.items().size(); }

  Lesson lesson() const {
    return {plan, model.layout(), [this](Backend& backend, int64_t size, Precision precision) {
              const StepFields fields =
                  model.training_fields(size, model.item_rows(size, candidate_count()));
              return Step(backend, model.training_graph(fields, precision), fields);
            }};
  }

  Truth truth_of(IdIndex user, SplitName split) const {
    const std::span items = data.catalogue.items_of_users[split].of(user);
    Truth truth{.count = items.size()};
    data.catalogue.candidates.add_places(items, truth.items);
    return truth;
  }

  TwoTower model;
  PreparedData data;
  Plan plan;
  EvalSettings eval;
  std::array<std::vector<IdIndex>, 3> users;  ///< Those to score, by SplitName.
  EvaluationUnits units;
};

class TowerDevice final : public EmbeddingDevice {
 public:
  TowerDevice(const Workplace& place, std::shared_ptr<const TowerCourse> course)
      : EmbeddingDevice(place, course->lesson(), course->data, course->model.tables()),
        course_(std::move(course)),
        batches_(course_->model, course_->data, place.job),
        towers_(*backend_, place.devices.threads(), course_->model, course_->data.catalogue,
                course_->eval, views_.shards) {}

  Learnt train(const DeviceTask& task) override {
    towers_.forget_items();
    return EmbeddingDevice::train(task);
  }

  Scored score(const DeviceTask& task) override {
    if (auto request = towers_.go_on_ranking(task)) return std::move(*request);
    const auto& ranking = static_cast<const Towers::Ranking&>(*task.memo);
    const SplitName split = course_->units.part(task.index).first;
    Tally tally{.samples = ranking.users.size()};
    for (size_t i = 0; i < ranking.users.size(); ++i) {
      const Query& query = ranking.queries[i];
      tally_query({&query, 1},
                  is_cold_user(query.vector) ? Truth() : course_->truth_of(ranking.users[i], split),
                  course_->eval.top_ks, tally);
    }
    return tally;
  }

 private:
  void read_batch(uint64_t batch, std::span<const uint64_t> samples, const StepFields& fields,
                  ReadSteps& steps) override {
    batches_.read(batch, samples, fields, steps);
  }

  RowRequest read_unit(uint64_t unit) override {
    const auto [split, part] = course_->units.part(unit);
    return towers_.begin_ranking(std::span(course_->users[split]).subspan(part.first, part.count),
                                 seen_before(split, course_->eval));
  }

  std::shared_ptr<const TowerCourse> course_;
  TowerBatches batches_;
  Towers towers_;
};

/// No ranking can hold an item that the user has seen, if those are excluded.
void tell_of_seen_truth(const TowerCourse& course, const Hosting& hosting) {
  const std::array<Groups, 3>& groups = course.data.catalogue.items_of_users;
  uint64_t seen = 0;
  for (const SplitName split : seen_before(kTest, course.eval)) {
    groups[kTest].list([&](IdIndex user, IdIndex item) {
      seen += std::ranges::binary_search(groups[split].of(user), item) ? 1 : 0;
    });
  }
  if (seen == 0) return;
  hosting.tell(
      fmt::format("{} test items are ones that their user already had, and count as misses; to "
                  "rank those too, set eval.exclude_seen to false",
                  seen));
}

void tell_of_data(const TowerCourse& course, const Hosting& hosting) {
  uint64_t unseen = 0;
  for (const IdIndex user : course.users[kTest]) {
    const Truth truth = course.truth_of(user, kTest);
    unseen += truth.count - truth.items.size();
  }
  hosting.tell(fmt::format("{} training rows, {} items, {} test users",
                           course.data.splits[kTrain].size(), course.candidate_count(),
                           course.users[kTest].size()));
  if (unseen > 0)
    hosting.tell(
        fmt::format("{} test items were never seen in training, and count as misses", unseen));
  tell_of_seen_truth(course, hosting);
}

}  // namespace

Workload tower_workload(const Job& job, const Hosting& hosting, const Devices& devices) {
  const auto course = std::make_shared<const TowerCourse>(job, hosting);
  if (hosting.observer != nullptr) tell_of_data(*course, hosting);
  course->data.catalogue.folder.forget();
  const auto make_scoreboard = [ks = job.eval.top_ks](SplitName) {
    return make_ranking_scoreboard(ks, false);
  };
  Workload workload =
      embedding_workload(job, course->plan, course->data, course->units, make_scoreboard,
                         ranking_metric_names(job.eval.top_ks, false));
  const TwoTower& model = course->model;
  workload.layout = model.layout();
  workload.outline = course->model.outline();
  workload.input_parameters = course->model.get_input_parameters();
  workload.tables = model.tables();
  const size_t batch_size = course->plan.places_of(0).count;
  const size_t batch_rows = batch_size * (1 + model.settings().history) +
                            model.item_rows(batch_size, course->candidate_count());
  workload.lease_row_bytes =
      batch_rows * job.train.push_every * model.settings().width * sizeof(float);
  workload.make_device = [job, devices, course, clock = hosting.clock](int worker) {
    return std::make_unique<TowerDevice>(Workplace{job, *devices, worker, clock}, course);
  };
  return workload;
}

}  // namespace troupe
