// The parts of a job file that name a program's own extensions. What these give is safe to call:
// its exceptions say whose they are.

#include <fmt/format.h>

#include <algorithm>

#include "runtime/core/users_code.h"
#include "runtime/job/sections.h"
#include "runtime/job/users_settings.h"

namespace troupe {
namespace {

/// One extension, with its settings.
template <class Function>
struct Chosen {
  std::string name;
  std::string who;
  Function function;
  Settings settings;

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return call_user(who, [&] {
      auto made = function(arguments..., settings);
      if constexpr (requires { made == nullptr; }) {
        if (made == nullptr) throw RunError("its function returned nothing");
      }
      return made;
    });
  }
};

template <class Function>
Chosen<Function> choose(const char* kind, const std::map<std::string, Function>& known,
                        const Setting& place, const std::string& name, Settings settings,
                        Job& job) {
  if (known.empty())
    place.refuse(fmt::format(
        "names the {} `{}`, but this program has added none; run the program that defines it", kind,
        name));
  place.match(name, names_of(known), kind);
  job.users_settings.push_back(settings);
  return {name, fmt::format("the {} `{}`", kind, name), known.at(name), std::move(settings)};
}

/// `in` is a name, or a map with the name under `key`.
template <class Function>
Chosen<Function> choose(const char* kind, const std::map<std::string, Function>& known,
                        const Setting& in, Names own_keys, Job& job) {
  const Setting name = in.is_map() ? in[own_keys[0]] : in;
  return choose(kind, known, name, name.text(),
                in.is_map() ? settings_in(in, own_keys) : Settings(), job);
}

class GuardedOptimizer final : public Optimizer {
 public:
  GuardedOptimizer(std::string who, std::unique_ptr<Optimizer> users)
      : who_(std::move(who)), users_(std::move(users)) {}

  int state_count() const override {
    return call_user(who_, [&] { return users_->state_count(); });
  }
  void update(const Slice& slice) override {
    call_user(who_, [&] { users_->update(slice); });
  }
  std::string save() const override {
    return call_user(who_, [&] { return require_modest(users_->save(), "its state"); });
  }
  void restore(const std::string& saved) override {
    call_user(who_, [&] { users_->restore(saved); });
  }

 private:
  std::string who_;
  std::unique_ptr<Optimizer> users_;
};

class GuardedSource final : public Source {
 public:
  GuardedSource(std::string who, std::shared_ptr<const Source> users)
      : who_(std::move(who)), users_(std::move(users)) {
    size_ = users_ ? call_user(who_, [&] { return users_->size(); }) : 0;
    if (size_ < 1 || size_ > INT32_MAX)
      throw InputError("{} needs from 1 to 2^31 - 1 samples in each split, and has {}", who_,
                       size_);
  }

  uint64_t size() const override { return size_; }
  Sample read(uint64_t index) const override {
    return call_user(who_, [&] { return users_->read(index); });
  }
  std::string get_version() const override {
    return call_user(who_, [&] { return users_->get_version(); });
  }

 private:
  std::string who_;
  std::shared_ptr<const Source> users_;
  uint64_t size_;
};

}  // namespace

Layer read_users_layer(const Setting& place, const std::string& name, Settings settings, Job& job) {
  const std::string text = name + text_of(settings);
  return {choose("model", job.extensions->models, place, name, std::move(settings), job),
          place.origin(), text};
}

void read_users_model(const Setting& model, Job& job) {
  const std::string name = model["type"].text();
  const Extensions& known = *job.extensions;
  if (known.steps.contains(name) || (known.models.empty() && !known.steps.empty())) {
    const auto step = choose("step", known.steps, model, {"type"}, job);
    job.step = {step.who, step};
    job.model_text = "step " + name + text_of(step.settings);
    return;
  }
  job.model.layers = {
      read_users_layer(model["type"], name, settings_in(model, {"type", "loss", "freeze"}), job)};
  job.model_text = job.model.layers[0].text + ", ";
}

void read_users_source(const Setting& data, Job& job) {
  const auto source = choose("source", job.extensions->sources, data, {"source", "shuffle"}, job);
  data["shuffle"].read(job.data.sampling.shuffle);
  job.source = {source.who, [source] {
                  Data made = source();
                  for (auto* split : {&made.train, &made.test})
                    *split = std::make_shared<GuardedSource>(source.who, *split);
                  return made;
                }};
}

OptimizerSettings read_users_optimizer(const Setting& in, Job& job) {
  const auto chosen = choose("optimizer", job.extensions->optimizers, in, {"type", "lr"}, job);
  OptimizerSettings settings{chosen.name};
  settings.make_users = [chosen] {
    return std::make_unique<GuardedOptimizer>(chosen.who, chosen());
  };
  settings.users_states = settings.make_users()->state_count();
  if (settings.users_states < 0 || settings.users_states > Slice::kMaxStates)
    throw InputError("{} may keep up to {} states, not {}", chosen.who, Slice::kMaxStates,
                     settings.users_states);
  // It is called from the host.
  job.cluster.may_shard_on_gpu = false;
  return settings;
}

void read_users_metrics(const Setting& metrics, Job& job) {
  for (const Setting& in : metrics.one_or_more()) {
    const auto chosen = choose("metric", job.extensions->metrics, in, {"type", "name"}, job);
    const std::string name = in.has("name") ? in["name"].text() : chosen.name;
    if (name == "loss" || name == "accuracy" ||
        std::ranges::contains(job.eval.metrics.names(), name))
      in.refuse(fmt::format("gives a second metric the name `{}`; set another `name`", name));
    job.eval.metrics.add_metric(name, chosen());
  }
}

void read_users_actors(const Setting& actors, Job& job) {
  constexpr size_t kMostActors = 256;
  if (actors.one_or_more().size() > kMostActors)
    actors.refuse(fmt::format("is past the limit of {} actors", kMostActors));
  for (const Setting& in : actors.one_or_more()) {
    const auto chosen = choose("actor", job.extensions->actors, in, {"type", "name", "on"}, job);
    const std::string name = in.has("name") ? in["name"].text() : chosen.name;
    if (std::ranges::contains(job.actors, name, &ActorSettings::name))
      in.refuse(fmt::format("gives a second actor the name `{}`; set another `name`", name));
    // This finds its keys, and its mistakes, before the job starts.
    chosen();
    job.actors.push_back(
        {name, in.has("on") ? read_node(in["on"], job.cluster) : NodeName{}, chosen});
  }
}

}  // namespace troupe
