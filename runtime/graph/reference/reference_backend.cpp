#include "runtime/graph/reference/reference_backend.h"

#include <numeric>

#include "runtime/graph/reference/interpreter.h"

namespace troupe {
namespace {

using reference::Numbers;

class ReferenceProgram final : public Program {
 public:
  explicit ReferenceProgram(Graph graph) : graph_(std::move(graph)) { graph_.prune(); }

  void run(std::span<const Buffer> inputs, std::span<const Buffer> outputs) override {
    std::vector<Numbers> given;
    for (const Binding& input : graph_.inputs()) {
      given.push_back(reference::load(bound(input, inputs)));
    }
    const auto results = reference::evaluate(graph_, given, reference::Rounding::to_dtype);
    for (size_t i = 0; i < results.size(); ++i) {
      reference::store(results[i], bound(graph_.outputs()[i], outputs));
    }
  }

 private:
  Array bound(const Binding& binding, std::span<const Buffer> slots) const {
    const TensorType& type = graph_.type(binding.value);
    return {type.dtype, slots[binding.port.slot].slice(binding.port.offset_bytes, type.bytes())};
  }

  Graph graph_;
};

class ReferenceSieve final : public Sieve {
 public:
  ReferenceSieve(size_t count, size_t width)
      : width_(width + kExtraColumns), items_(count * width_) {}

  void set_items(size_t first, std::span<const float> rows) override {
    std::ranges::copy(rows, &items_[first * width_]);
  }

  void sift(const Sifting& job) override {
    const std::span counts = job.counts.as<uint32_t>();
    std::ranges::fill(counts, 0);
    for (size_t query = 0; query < counts.size(); ++query) {
      const float* numbers = &job.queries.as<float>()[query * width_];
      for (uint32_t item = job.items.first; item < job.items.end(); ++item) {
        const float score =
            std::inner_product(numbers, numbers + width_, &items_[item * width_], 0.0);
        if (score > job.thresholds.as<float>()[query] && ++counts[query] <= job.room)
          job.passes.as<Pass>()[query * job.room + counts[query] - 1] = {score, item};
      }
    }
  }

 private:
  size_t width_;
  Numbers items_;
};

class ReferenceBackend final : public HostBackend {
 public:
  std::string description() const override { return "reference"; }
  bool has_fast_bf16() const override { return false; }

  std::unique_ptr<Program> compile(const Graph& graph) override {
    return std::make_unique<ReferenceProgram>(graph);
  }

  std::unique_ptr<Sieve> make_sieve(size_t count, size_t width) override {
    return std::make_unique<ReferenceSieve>(count, width);
  }

  void scale(const Array& to, const Array& from, float factor, Write write) override {
    Numbers sums = write == Write::add ? reference::load(to) : Numbers(to.size());
    const Numbers terms = reference::load(from);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i] * factor;
    reference::store(sums, to);
  }

  void update(const Update& update) override {
    const Numbers gradient = reference::load(update.gradient);
    const std::span values = update.values.as<float>();
    const int state_total = state_count(update.rule);
    for (size_t i = 0; i < values.size(); ++i) {
      std::array<float, kMaxStates> state{};
      for (int s = 0; s < state_total; ++s) state[s] = update.states[s].as<float>()[i];
      const float scaled = static_cast<float>(gradient[i]) * update.gradient_scale;
      std::visit([&](const auto& rule) { rule.apply(scaled, values[i], state.data()); },
                 update.rule);
      for (int s = 0; s < state_total; ++s) update.states[s].as<float>()[i] = state[s];
    }
    scale(update.snapshot, {DType::f32, update.values}, 1, Write::replace);
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace troupe
