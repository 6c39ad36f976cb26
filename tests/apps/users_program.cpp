// A program with every kind of extension, for the tests of the API. It sees only the public
// headers.
#include <troupe/troupe.h>

#include <array>
#include <numeric>
#include <thread>

namespace {

using namespace troupe;

Expr every_op(Net& net, const Expr& images, const Settings& /*settings*/) {
  Expr x = net.conv(silu(net.conv(images, 4, {3})), 8, {3, 2, Padding::same}, 4);
  x = reshape(max_pool(x, {2}), {x.extent(0), -1, 8});
  const Expr token = broadcast_to(net.parameter("token", {1, 1, 8}, 0.5F), {x.extent(0), 1, 8});
  x = net.layer_norm(concat({token, x}, 1));
  x = x + matmul(softmax(matmul(net.dense(x, 8), transpose(x, {0, 2, 1})) / 3), x);
  x = where(x < 0, tanh(x), sqrt(1 + abs(x))) * clamp(x, -1, 2) - exp(minimum(x, 1)) +
      log(2 + pow(sigmoid(x), 1.5));
  const Expr picked = take(slice(x, 2, 6, 4, -2), {{2}, {1, -1}}, 1);
  return log_softmax(
      net.dense(concat({flatten(picked), flatten(highest(x, {1})), flatten(mean(x, {2}))}, -1), 4));
}

/// The small job's own layers.
Expr small(Net& net, const Expr& images, const Settings& /*settings*/) {
  const Expr x =
      flatten(max_pool(relu(net.batch_norm(net.conv(images, 6, {3, 1, Padding::same}))), {2, 2}));
  return net.dense(net.dropout(relu(net.dense(x, 16)), 0.1F), 4);
}

Expr bag_of_words(Net& net, const Expr& x, const Settings& settings) {
  return net.dense(concat({net.embedding("words", settings.get("width", 4), 0), x}, 1), 2);
}

/// Sample i has the ids i and 2^63 + i % 7, and says whether i % 7 is odd.
class Numbers : public Source {
 public:
  explicit Numbers(const Settings& settings)
      : count_(settings.get("count", 100)),
        broken_(settings.get("broken", -1)),
        version_(settings.get("version", "")) {}
  std::string get_version() const override { return version_; }
  uint64_t size() const override { return count_; }
  Sample read(uint64_t index) const override {
    if (std::cmp_equal(index, broken_)) throw std::out_of_range("no such row");
    return {
        {1}, {{(uint64_t{1} << 63U) + index % 7}, {index}}, {static_cast<float>(index % 7 % 2)}};
  }

 private:
  int count_;
  int broken_;
  std::string version_;
};

Async total_of(Client& client, Embedding table, std::vector<uint64_t> ids,
               Client::Deadline deadline) {
  for (;;) try {
      const std::vector<float> rows = co_await client.pull(table, ids, deadline);
      co_return std::reduce(rows.begin(), rows.end());
    } catch (const DeadlineError&) {
      if (deadline < std::chrono::milliseconds(100)) throw;
    }
}

/// With the optimizer `count`, each use adds 1 to a sample's own row, and each update 1 to `all`.
/// The loss is what it reads, in two round trips.
StepFunction counter(Declarations& model, const Settings& settings) {
  const Embedding seen = model.embedding("seen", 1);
  const Variable all = model.variable("all", 300);
  const Client::Deadline deadline(settings.get("deadline_ms", 200));
  return [=](Client& client, const Batch& batch) -> Async {
    std::vector<uint64_t> ids;
    ids.reserve(batch.samples.size());
    for (const Sample& sample : batch.samples) ids.push_back(sample.ids[1][0]);
    double loss =
        co_await total_of(client, seen, std::vector(ids.begin(), ids.begin() + 1), deadline);
    const std::vector<float> updates = co_await client.pull(all);
    loss += co_await total_of(client, seen, std::vector(ids.begin() + 1, ids.end()), deadline);
    client.push(seen, ids, std::vector<float>(ids.size(), 1));
    client.push(all, std::vector<float>(updates.size(), 1));
    client.predict(batch.samples[0], {&updates.back(), 1});
    co_return loss;
  };
}

/// Keeps its own count of updates, which must survive recoveries.
class Count : public Optimizer {
 public:
  explicit Count(const Settings& settings)
      : is_dense_(settings.get("dense", false)), fails_at_(settings.get("fails_at", -1)) {}
  int state_count() const override { return 3; }
  void update(const Slice& slice) override {
    if (std::cmp_equal(slice.count, fails_at_)) throw std::runtime_error("out of ideas");
    if (is_dense_ && calls_++ != slice.count) throw std::logic_error("its saved state was lost");
    for (size_t i = 0; i < slice.values.size(); ++i)
      slice.values[i] = slice.states[2][i] += slice.rate;
  }
  std::string save() const override { return std::to_string(calls_); }
  void restore(const std::string& saved) override { calls_ = std::stoull(saved); }

 private:
  bool is_dense_;
  int fails_at_;
  uint64_t calls_ = 0;
};

class PlainSgd : public Optimizer {
  void update(const Slice& slice) override {
    for (size_t i = 0; i < slice.values.size(); ++i)
      slice.values[i] -= static_cast<float>(slice.rate) * slice.gradient[i];
  }
};

class MeanScore : public Metric {
  void add(std::span<const float> scores, std::span<const float> /*labels*/,
           std::span<double> sums) const override {
    sums[0] += scores[0];
  }
};

class LowestScore : public MeanScore {
  Direction get_direction() const override { return Direction::minimize; }
};

/// Tells the boss of each evaluation, with how many it has seen.
class Scout : public Actor {
  void on_evaluation(Context& context, const Measurement& /*evaluation*/) override {
    context.send("boss", std::to_string(++seen_));
  }
  void on_start(Context& context) override {
    context.log("on " + context.node());
    context.set_timer(0, "wake");
  }
  void on_timer(Context& context, const std::string& tag) override { context.log(tag); }
  std::string save() const override { return std::to_string(seen_); }
  void restore(const std::string& saved) override { seen_ = std::stoi(saved); }

  int seen_ = 0;
};

/// Doubles the rate after the first evaluation, and stops the job after another.
class Boss : public Actor {
 public:
  explicit Boss(const Settings& settings)
      : last_(settings.get("last", 3)), fails_(settings.get("fails", false)) {}
  void on_message(Context& context, const std::string& from, const std::string& message) override {
    if (fails_) throw std::runtime_error("I resign");
    if (from != "scout" || message != std::to_string(++heard_))
      throw std::logic_error("a message was lost or repeated");
    if (heard_ == 1) context.set_rate_factor(2);
    if (heard_ == 2) context.checkpoint();
    if (heard_ == last_) context.stop();
  }
  std::string save() const override { return std::to_string(heard_); }
  void restore(const std::string& saved) override { heard_ = std::stoi(saved); }

 private:
  int last_;
  bool fails_;
  int heard_ = 0;
};

/// Runs a job from code, on two threads at once.
int run_twice(const char* job_file, const std::string& out, const Extensions& extensions) {
  std::array<RunResult, 2> results;
  const auto run_one = [&](int index) {
    results.at(index) = run({.job_file = job_file, .out = out + std::to_string(index)}, extensions);
  };
  std::jthread other(run_one, 1);
  run_one(0);
  other.join();
  const RunResult refused = run({.job_text = "model: nothing"}, extensions);
  std::printf("%s %s %zu %d\n", results[0].model_digest.c_str(), results[1].model_digest.c_str(),
              results[0].evaluations.size(), refused.exit_status);
  return results[0].exit_status;
}

}  // namespace

int main(int argc, char** argv) {
  const auto numbers = [](const Settings& settings) {
    return Data{make<Numbers>(settings), make<Numbers>(settings)};
  };
  const Extensions extensions{
      .models = {{"every_op", every_op}, {"small", small}, {"bag_of_words", bag_of_words}},
      .steps = {{"counter", counter}},
      .sources = {{"numbers", numbers}},
      .optimizers = {{"count", make<Count>}, {"plain_sgd", make<PlainSgd>}},
      .metrics = {{"mean_score", make<MeanScore>}, {"lowest_score", make<LowestScore>}},
      .actors = {{"scout", make<Scout>}, {"boss", make<Boss>}}};
  if (argc == 4 && argv[1] == std::string("twice")) return run_twice(argv[2], argv[3], extensions);
  return troupe::main(argc, argv, extensions);
}
