// An optimizer (Lion, by Chen and others, 2023) and a metric:  lion run lion.yaml
#include <troupe/troupe.h>

#include <algorithm>

class Lion : public troupe::Optimizer {
 public:
  explicit Lion(const troupe::Settings& settings)
      : beta1_(settings.get("beta1", 0.9)), beta2_(settings.get("beta2", 0.99)) {}

  int state_count() const override { return 1; }

  void update(const troupe::Slice& slice) override {
    const std::span momentum = slice.states[0];
    const auto rate = static_cast<float>(slice.rate);
    for (size_t i = 0; i < slice.values.size(); ++i) {
      const float direction = beta1_ * momentum[i] + (1 - beta1_) * slice.gradient[i];
      slice.values[i] -= direction > 0 ? rate : (direction < 0 ? -rate : 0);
      momentum[i] = beta2_ * momentum[i] + (1 - beta2_) * slice.gradient[i];
    }
  }

 private:
  float beta1_;
  float beta2_;
};

/// The share of samples whose class has one of the two highest scores.
class TopTwo : public troupe::Metric {
  Direction get_direction() const override { return Direction::maximize; }
  void add(std::span<const float> scores, std::span<const float> labels,
           std::span<double> sums) const override {
    const float own = scores[static_cast<size_t>(labels[0])];
    sums[0] += std::ranges::count_if(scores, [&](float score) { return score > own; }) < 2;
  }
};

int main(int argc, char** argv) {
  return troupe::main(
      argc, argv,
      {.optimizers = {{"lion", troupe::make<Lion>}}, .metrics = {{"top2", troupe::make<TopTwo>}}});
}
