// An actor that steers its job, which is run from code:  early_stop [MODE]
#include <troupe/troupe.h>

#include <iostream>
#include <sstream>

/// Halves the rate when the loss stalls, and ends the job when that no longer helps.
class EarlyStop : public troupe::Actor {
 public:
  explicit EarlyStop(const troupe::Settings& settings) : patience_(settings.get("patience", 3)) {}

  void on_evaluation(troupe::Context& job, const troupe::Measurement& now) override {
    const double loss = now.metrics.at("loss");
    if (loss < 0.99 * best_) {
      best_ = loss;
    } else if (++stalls_ < patience_) {
      job.log("halving the rate");
      job.set_rate_factor(1.0 / (1 << stalls_));
    } else {
      job.stop();
    }
  }

  std::string save() const override {
    std::ostringstream text;
    text.precision(17);
    text << best_ << ' ' << stalls_;
    return text.str();
  }
  void restore(const std::string& saved) override { std::istringstream(saved) >> best_ >> stalls_; }

 private:
  int patience_;
  double best_ = 1e9;
  int stalls_ = 0;
};

constexpr const char* kJob = R"(
name: early-stop
data: {dir: /usr/share/datasets/fashion-mnist}
model: {layers: [flatten, dense: 64, relu, dense: 10]}
train: {epochs: 100, optimizer: {type: adam, lr: 0.004}}
eval: {every: 0.5}
actors: [{type: early_stop, patience: 3}]
)";

int main(int argc, char** argv) {
  const troupe::RunResult result =
      troupe::run({.job_text = kJob, .mode = argc > 1 ? argv[1] : "threads"},
                  {.actors = {{"early_stop", troupe::make<EarlyStop>}}});
  if (result.exit_status != 0) {
    std::cerr << result.error << '\n';
    return result.exit_status;
  }
  std::cout << "stopped after " << result.evaluations.size() << " evaluations, at an accuracy of "
            << result.metrics.at("accuracy") << '\n';
}
