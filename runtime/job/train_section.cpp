#include <limits>
#include <utility>

#include "runtime/job/sections.h"

namespace troupe {
namespace {

constexpr uint64_t kMaxCount = 1'000'000;
/// Smaller would be zero as a float, and give 0 / 0.
constexpr Bounds kEpsilon{1e-30};

void read_sgd(const Setting& in, OptimizerSettings& out) {
  in.allow({"type", "lr", "weight_decay", "momentum", "nesterov"});
  Sgd rule;
  in["weight_decay"].read(rule.weight_decay, kNotNegative);
  in["momentum"].read(rule.momentum, kBelowOne);
  bool is_nesterov = false;
  in["nesterov"].read(is_nesterov);
  if (is_nesterov) rule.lookahead = rule.momentum;
  out.rule = rule;
  out.rate = 0.01;
}

void read_adagrad(const Setting& in, OptimizerSettings& out) {
  in.allow({"type", "lr", "weight_decay", "eps"});
  Adagrad rule;
  in["weight_decay"].read(rule.weight_decay, kNotNegative);
  in["eps"].read(rule.epsilon, kEpsilon);
  out.rule = rule;
  out.rate = 0.01;
}

template <bool kIsDecoupled>
void read_adam(const Setting& in, OptimizerSettings& out) {
  in.allow({"type", "lr", "weight_decay", "beta1", "beta2", "eps"});
  Adam rule{.decoupled_decay = kIsDecoupled ? 0.01F : 0};
  in["weight_decay"].read(kIsDecoupled ? rule.decoupled_decay : rule.weight_decay, kNotNegative);
  in["beta1"].read(rule.beta1, kBelowOne);
  in["beta2"].read(rule.beta2, kBelowOne);
  in["eps"].read(rule.epsilon, kEpsilon);
  out.rule = rule;
}

constexpr std::pair<std::string_view, void (*)(const Setting&, OptimizerSettings&)>
    kOptimizerReaders[]{
        {"sgd", read_sgd},
        {"adagrad", read_adagrad},
        {"adam", read_adam<false>},
        {"adamw", read_adam<true>},
    };

OptimizerSettings read_optimizer(const Setting& optimizer, const std::string& usual_type,
                                 Job& job) {
  OptimizerSettings settings{usual_type};
  Names names = names_of(kOptimizerReaders);
  names.append_range(names_of(job.extensions->optimizers));
  if (optimizer["type"].is_given()) settings.name = optimizer["type"].text();
  if (const size_t kind = optimizer["type"].match(settings.name, names, "value");
      kind < std::size(kOptimizerReaders)) {
    kOptimizerReaders[kind].second(optimizer, settings);
  } else {
    settings = read_users_optimizer(optimizer, job);
  }
  optimizer["lr"].read(settings.rate, {0, 1e38});
  return settings;
}

void read_ftrl(const Setting& in, TableSettings& out) {
  in.allow({"type", "lr", "beta", "l1", "l2"});
  Ftrl rule;
  in["lr"].read(out.rate, {0, 1e38});
  in["beta"].read(rule.beta, kNotNegative);
  in["l1"].read(rule.l1, kNotNegative);
  in["l2"].read(rule.l2, kNotNegative);
  out.optimizer = "ftrl";
  out.rule = rule;
}

Schedule read_schedule(const Setting& in) {
  Schedule schedule;
  in["type"].read_choice(schedule.decay, {"constant", "cosine", "linear", "step"});
  Names keys{"type", "warmup_epochs"};
  if (schedule.decay == Schedule::Decay::step) {
    keys.insert(keys.end(), {"every_epochs", "factor"});
  } else if (schedule.decay != Schedule::Decay::constant) {
    keys.emplace_back("final_factor");
  }
  in.allow(keys);
  in["warmup_epochs"].read(schedule.warmup, kNotNegative);
  in["final_factor"].read(schedule.final_factor, kShare);
  in["every_epochs"].read(schedule.step_every, kPositive);
  in["factor"].read(schedule.step_factor, kShare);
  return schedule;
}

void read_precisions(const Setting& train, TrainSettings& settings) {
  constexpr std::array<std::optional<DType>, 4> kTypes{std::nullopt, DType::f32, DType::bf16,
                                                       DType::f32};
  if (const Setting precision = train["precision"]; precision.is_given()) {
    const Names names{"auto", "fp32", "bf16", "tf32"};
    const size_t choice = precision.choice(names);
    settings.precision = kTypes.at(choice);
    settings.allows_tf32 = names[choice] == "tf32";
  }
  if (const Setting wire = train["wire"]; wire.is_given())
    settings.wire = kTypes.at(wire.choice({"auto", "fp32", "bf16"}));
}

void read_consistency(const Setting& train, TrainSettings& settings) {
  train["consistency"].read_choice(settings.consistency, {"async", "sync", "ssp"});
  train["slack"].read(settings.slack, 1, kMaxCount);
  if (const Setting bound = train["max_staleness"]; !bound.is("auto"))
    bound.read(settings.max_staleness, 0, kMaxCount);
  if (const Setting merge = train["merge"]; !merge.is("auto"))
    merge.read(settings.merge, 1, kMaxCount);
  if (settings.merge && settings.max_staleness && *settings.merge > *settings.max_staleness + 1) {
    train["merge"].refuse("must be at most max_staleness + 1, or no update could ever fill");
  }
  train["push_every"].read(settings.push_every, 1, 1024);
  train["overlap"].read(settings.overlap);
}

TableSettings read_table_settings(const Setting& tables,
                                  const std::optional<Setting>& inherited_optimizer, Job& job) {
  tables.allow({"optimizer", "min_count", "memory", "evict"});
  TableSettings settings;
  tables["min_count"].read(settings.min_count, 1, kMaxCount);
  if (!tables["memory"].is("auto") && tables.has("memory"))
    tables["memory"].read_bytes(settings.memory_bytes.emplace());
  tables["evict"].read(settings.evicts);
  const bool has_own = !inherited_optimizer;
  const Setting in = has_own ? tables["optimizer"] : *inherited_optimizer;
  if (has_own && in["type"].is_given() && !job.extensions->optimizers.contains(in["type"].text()) &&
      in["type"].choice({"ftrl", "adagrad", "adam", "adamw", "sgd"}) == 0) {
    read_ftrl(in, settings);
    return settings;
  }
  const OptimizerSettings dense = read_optimizer(in, has_own ? "adagrad" : "adam", job);
  settings.optimizer = dense.name;
  settings.make_users = dense.make_users;
  if (dense.make_users) {
    settings.rule = UsersRule{dense.users_states};
  } else if (const auto* adagrad = std::get_if<Adagrad>(&dense.rule)) {
    settings.rule = RowAdagrad{*adagrad};
  } else if (const auto* adam = std::get_if<Adam>(&dense.rule)) {
    settings.rule = Lazy<Adam>{*adam};
  } else {
    settings.rule = Lazy<Sgd>{std::get<Sgd>(dense.rule)};
  }
  if (in["lr"].is_given() || dense.name != "adagrad") settings.rate = dense.rate;
  return settings;
}

bool is_default_optimizer(const TableSettings& settings) {
  const OptimizerSettings defaults;
  const auto* adam = std::get_if<Lazy<Adam>>(&settings.rule);
  return adam != nullptr && settings.optimizer == defaults.name && settings.rate == defaults.rate &&
         adam->rule == Adam();
}

}  // namespace

void read_devices(const Setting& device, TrainSettings& settings) {
  const std::vector<Setting> devices = device.one_or_more();
  if (!devices.empty()) settings.devices.clear();
  for (const Setting& one : devices)
    one.read_choice(settings.devices.emplace_back(), {"auto", "cpu", "cuda"});
}

void read_tables(const Setting& tables, const Setting& dense_optimizer, Job& job) {
  if (tables["optimizer"].is_given() || !dense_optimizer.is_given()) {
    job.tables = read_table_settings(tables, {}, job);
    return;
  }
  job.tables = read_table_settings(tables, dense_optimizer, job);
  // Writing a default must change nothing.
  if (is_default_optimizer(job.tables))
    job.format_1_tables = std::exchange(job.tables, read_table_settings(tables, {}, job));
}

void read_train(const Setting& train, Job& job) {
  TrainSettings& settings = job.train;
  train.allow({"epochs", "max_batches", "batch_size", "seed", "optimizer", "schedule", "clip_norm",
               "consistency", "slack", "max_staleness", "merge", "push_every", "overlap",
               "precision", "wire", "device", "warm_start", "warm_start_last_checkpoint"});
  train["epochs"].read(settings.epochs, 1, kMaxCount);
  train["max_batches"].read(settings.max_batches, 1, uint64_t{1} << 50U);
  train["batch_size"].read(settings.batch_size, 1, kMaxCount);
  train["seed"].read(settings.seed, 0, std::numeric_limits<uint64_t>::max());
  settings.optimizer = read_optimizer(train["optimizer"], "adam", job);
  settings.schedule = read_schedule(train["schedule"]);
  train["clip_norm"].read(settings.clip_norm, kPositive);
  read_consistency(train, settings);

  read_precisions(train, settings);
  read_devices(train["device"], settings);
  train["warm_start"].read(settings.warm_start);
  train["warm_start_last_checkpoint"].read(settings.accepts_failed_warm_start);
}

}  // namespace troupe
