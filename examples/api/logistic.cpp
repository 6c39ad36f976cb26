// Sparse logistic regression, with a step and a source of its own:  logistic run logistic.yaml
#include <troupe/troupe.h>

#include <cmath>
#include <random>

/// Made-up messages of 20 words. One is spam if most of its words have odd numbers.
struct Messages : troupe::Source {
  Messages(uint64_t from, uint64_t count) : first(from), total(count) {}
  uint64_t size() const override { return total; }
  troupe::Sample read(uint64_t index) const override {
    std::mt19937_64 random(first + index);
    std::vector<uint64_t> words(20);
    int odd = 0;
    for (uint64_t& word : words) odd += (word = random() % 1000) % 2;
    return {.ids = {words}, .labels = {odd > 10 ? 1.0F : 0.0F}};
  }
  uint64_t first, total;
};

troupe::StepFunction logistic(troupe::Declarations& model, const troupe::Settings& /*settings*/) {
  const troupe::Embedding weights = model.embedding("weights", 1);
  const troupe::Variable bias = model.variable("bias", 1);
  return [=](troupe::Client& client, const troupe::Batch& batch) -> troupe::Async {
    std::vector<uint64_t> ids;
    for (const troupe::Sample& sample : batch.samples)
      ids.insert(ids.end(), sample.ids[0].begin(), sample.ids[0].end());
    const std::vector<float> rows = co_await client.pull(weights, ids, std::chrono::minutes(1));
    const float offset = (co_await client.pull(bias))[0];

    double loss = 0;
    auto row = rows.begin();
    for (const troupe::Sample& sample : batch.samples) {
      float score = offset;
      for (size_t word = 0; word < sample.ids[0].size(); ++word) score += *row++;
      loss +=
          std::max(score, 0.0F) - score * sample.labels[0] + std::log1p(std::exp(-std::abs(score)));
      const float slope = 1 / (1 + std::exp(-score)) - sample.labels[0];
      client.push(weights, sample.ids[0], std::vector(sample.ids[0].size(), slope));
      client.push(bias, {&slope, 1});
      client.predict(sample, {&score, 1});
    }
    co_return loss;
  };
}

troupe::Data messages(const troupe::Settings& settings) {
  const int count = settings.get("count", 100'000);
  return {std::make_shared<Messages>(0, count), std::make_shared<Messages>(count, 2000)};
}

int main(int argc, char** argv) {
  return troupe::main(argc, argv,
                      {.steps = {{"logistic", logistic}}, .sources = {{"messages", messages}}});
}
