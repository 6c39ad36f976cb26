#include "runtime/training/users/step_client.h"

#include "runtime/core/users_code.h"

namespace troupe {

struct Pending::State {
  std::optional<Variable> variable;
  Embedding table;
  std::vector<uint64_t> ids;
  Client::Deadline deadline = Client::Deadline::max();

  std::optional<std::vector<float>> numbers;
  std::string lateness;
  std::coroutine_handle<> waiter;

  bool is_answered() const { return numbers || !lateness.empty(); }
};

bool Pending::await_ready() const { return state_->is_answered(); }
void Pending::await_suspend(std::coroutine_handle<> waiter) const { state_->waiter = waiter; }

std::vector<float> Pending::await_resume() const {
  if (!state_->numbers) throw DeadlineError(state_->lateness);
  state_->lateness = "this pull has been awaited before";
  return *std::exchange(state_->numbers, std::nullopt);
}

StepClient::StepClient(std::shared_ptr<const StepSetup> setup, std::vector<Batch> batches)
    : setup_(std::move(setup)),
      views_(TableViews::by_key(setup_->tables, setup_->shards)),
      batches_(std::move(batches)),
      dense_gradient_(setup_->layout.size(kVectors)),
      pushed_(views_) {
  pushed_.begin_step();
}

std::optional<RowRequest> StepClient::run(const DeviceTask& task) {
  receive(task);
  return call_user(setup_->who, [&]() -> std::optional<RowRequest> {
    for (; batch_ < batches_.size(); ++batch_) {
      if (!call_)
        call_.emplace(setup_->step(*this, batches_[batch_]))
            .await_suspend(std::noop_coroutine())
            .resume();
      while (!call_->await_ready()) {
        const auto awaited =
            std::ranges::find_if(pulls_, [](const auto& pull) { return pull->waiter != nullptr; });
        if (awaited == pulls_.end())
          throw RunError("it may co_await only its own client's pulls, and other steps");
        if (!(*awaited)->is_answered()) return request();
        std::exchange((*awaited)->waiter, nullptr).resume();
      }
      tally_.loss_sum += call_->await_resume();
      tally_.samples += batches_[batch_].samples.size();
      call_.reset();
      pulls_.clear();
    }
    return {};
  });
}

size_t StepClient::add_rows(Lookups& lookups, Embedding table, std::span<const uint64_t> ids,
                            size_t place) const {
  const size_t width = setup_->tables.at(table.index).width;
  if (place + ids.size() * width > INT32_MAX)
    throw RunError("a batch's rows are past the limit of 8 GiB");
  for (size_t i = 0; i < ids.size(); ++i)
    lookups.add(table.index, ids.subspan(i, 1), place + i * width, 1);
  return place + ids.size() * width;
}

RowRequest StepClient::request() {
  std::erase_if(pulls_, [](const auto& pull) { return pull->is_answered(); });
  if (std::ranges::all_of(pulls_, [](const auto& pull) { return pull->variable.has_value(); }))
    return {};
  asked_.emplace(views_);
  deadline_ = Deadline::max();
  for (const auto& pull : pulls_) {
    asked_->begin_step();
    if (!pull->variable) add_rows(*asked_, pull->table, pull->ids, 0);
    deadline_ = std::min(deadline_, pull->deadline);
  }
  constexpr Deadline kEndless = std::chrono::days(365);
  return {asked_->finish(), nullptr,
          deadline_ < kEndless ? std::optional<Duration>(deadline_) : std::nullopt};
}

void StepClient::receive(const DeviceTask& task) {
  // All of a lease sees one version of the variables.
  if (!dense_) dense_ = task.shares;
  if (asked_ && task.rows) asked_->receive(task.rows);
  for (size_t index = 0; index < pulls_.size(); ++index) {
    Pending::State& pull = *pulls_[index];
    if (pull.variable) {
      fill_dense(pull);
    } else if (asked_ && task.rows) {
      asked_->write(index,
                    pull.numbers.emplace(pull.ids.size() * setup_->tables[pull.table.index].width));
    } else if (asked_ && pull.deadline == deadline_) {
      pull.lateness = fmt::format("the rows of `{}` did not come within {} ms",
                                  setup_->tables[pull.table.index].name, deadline_.count());
    }
  }
  asked_.reset();
}

void StepClient::fill_dense(Pending::State& pull) const {
  const Range wanted = setup_->layout.parameters().at(pull.variable->index).range();
  if (!dense_) return;
  std::vector<float>& numbers = pull.numbers.emplace(wanted.count);
  size_t first = 0;
  for (const Share& share : *dense_) {
    const std::span held = share.values.segments[kVectors].as<const float>();
    const Range part = overlap(wanted, {first, held.size()});
    if (part.count > 0)
      std::copy_n(&held[part.first - first], part.count, &numbers[part.first - wanted.first]);
    first += held.size();
  }
}

Pending StepClient::pull(Variable variable) {
  fill_dense(*pulls_.emplace_back(std::make_shared<Pending::State>(Pending::State{variable})));
  return Pending(pulls_.back());
}

Pending StepClient::pull(Embedding table, std::span<const uint64_t> ids, Deadline deadline) {
  return Pending(pulls_.emplace_back(std::make_shared<Pending::State>(
      Pending::State{{}, table, {ids.begin(), ids.end()}, deadline})));
}

void StepClient::push(Variable variable, std::span<const float> gradient) {
  const Parameter& parameter = setup_->layout.parameters().at(variable.index);
  if (gradient.size() != parameter.size())
    throw RunError("`{}` has {} numbers, but its gradient has {}", parameter.name, parameter.size(),
                   gradient.size());
  for (size_t i = 0; i < gradient.size(); ++i) dense_gradient_[parameter.offset + i] += gradient[i];
}

void StepClient::push(Embedding table, std::span<const uint64_t> ids,
                      std::span<const float> gradient) {
  const Table& rows = setup_->tables.at(table.index);
  if (gradient.size() != ids.size() * rows.width)
    throw RunError("{} rows of `{}` have {} numbers, but their gradient has {}", ids.size(),
                   rows.name, ids.size() * rows.width, gradient.size());
  if (!batches_[batch_].is_training) return;
  add_rows(pushed_, table, ids, row_gradients_.size());
  row_gradients_.append_range(gradient);
}

void StepClient::predict(const Sample& sample, std::span<const float> scores) {
  if (batches_[batch_].is_training) return;
  setup_->metrics.add(scores, sample.labels, tally_);
  if (scores.empty() || sample.labels.size() != 1) return;
  const auto guess = scores.size() == 1 ? (scores[0] > 0 ? 1 : 0)
                                        : std::ranges::max_element(scores) - scores.begin();
  ++tally_.judged;
  tally_.correct += guess == sample.labels[0] ? 1 : 0;
}

Trained StepClient::gradient(BufferPool& pool) {
  const float share = 1.0F / tally_.samples;
  Trained trained{.gradient = {.samples = static_cast<uint32_t>(tally_.samples)},
                  .loss_sum = tally_.loss_sum};
  for (float& number : dense_gradient_) number *= share;
  trained.gradient.values.segments[kVectors] = Buffer::holding(std::move(dense_gradient_));
  if (setup_->tables.empty()) return trained;
  pushed_.finish();
  pushed_.clear_gradient(pool);
  pushed_.add_gradient(0, row_gradients_, share);
  trained.rows = pushed_.gradients();
  return trained;
}

}  // namespace troupe
