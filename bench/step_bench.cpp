// Times the CPU back end alone: training steps, updates and scoring, with no messages.
// It trains on real images as it goes, since the time depends on how sparse the gradients are.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <map>

#include "runtime/core/error.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/data/idx.h"
#include "runtime/models/model.h"

namespace troupe {
namespace {

struct Case {
  std::vector<LayerKind> layers;
  int64_t batch_size = 0;
  UpdateRule rule;
  double rate = 0;
  int64_t channels = 1;
};

std::map<std::string, Case> nets() {
  const auto valid = [](int filters, int size) { return ConvLayer{filters, {size}}; };
  const auto same = [](int filters, int size) {
    return ConvLayer{filters, {size, 1, Padding::same}};
  };
  const ActivationLayer relu;
  const MaxPoolLayer pool{{2, 2}};
  const BatchNormLayer norm;
  const FlattenLayer flatten;
  using Dense = DenseLayer;
  const Case small{
      {valid(20, 5), relu, pool, valid(50, 5), relu, pool, flatten, Dense{500}, relu, Dense{10}},
      64,
      Sgd{0.9F},
      0.01};
  const Case large{{same(32, 5), relu, pool, same(64, 5), relu, pool, flatten, Dense{1024}, relu,
                    DropoutLayer{0.4F}, Dense{10}},
                   100,
                   Adam{},
                   1e-3};
  const Case colour{{same(32, 3), relu, same(32, 3), relu, pool, same(64, 3), relu, same(64, 3),
                     relu, pool, flatten, Dense{128}, relu, Dense{10}},
                    64,
                    Adam{},
                    1e-3,
                    3};
  const Case normed{{same(32, 3), norm, relu, pool, same(64, 3), norm, relu, pool, flatten,
                     Dense{128}, relu, Dense{10}},
                    64,
                    Adam{},
                    1e-3};
  const Case mlp{{flatten, Dense{1024}, relu, Dense{1024}, relu, Dense{10}}, 256, Adam{}, 1e-3};
  return {{"small", small}, {"large", large}, {"colour", colour}, {"normed", normed}, {"mlp", mlp}};
}

struct Options {
  std::filesystem::path data;
  std::vector<std::string> nets{"small", "large"};
  std::vector<std::string> precisions{"fp32", "bf16"};
  int64_t batch_size = 0;
  int threads = 1;
  int warm_up = 200;
  int steps = 50;
};

/// Grey images [count, height, width], with the grey repeated in each channel.
Tensor with_channels(const Tensor& grey, int64_t channels) {
  if (grey.type.dtype != DType::u8 || grey.type.shape.size() != 3) {
    throw InputError("the images must be bytes [count, height, width]");
  }
  Tensor images{grey.type, Buffer::allocate(grey.buffer.size() * channels)};
  images.type.shape.push_back(channels);
  for (size_t i = 0; i < images.buffer.size(); ++i) {
    images.buffer.data()[i] = grey.buffer.data()[i / channels];
  }
  return images;
}

LayerList layer_list(const Case& net) {
  LayerList list;
  for (const LayerKind& kind : net.layers) list.layers.push_back({kind});
  return list;
}

/// One worker's device and one shard, without anything between them.
class Trainer {
 public:
  Trainer(Backend& backend, const Case& net, DType dtype, const Tensor& grey, const Tensor& labels)
      : backend_(backend),
        net_(net),
        images_(with_channels(grey, net.channels)),
        labels_(labels.buffer.as<uint8_t>()),
        model_(layer_list(net), images_.type, net.batch_size),
        fields_(model_.fields(net.batch_size)),
        training_(
            backend.compile(model_.training_graph(images_.type, net.batch_size, {dtype, dtype}))),
        scoring_(backend.compile(model_.scoring_graph(images_.type, net.batch_size))) {
    for (const Segment segment : kSegments) add_segment(segment, wire_type(segment, dtype));
    inputs_.insert(inputs_.end(), {images_.buffer, Buffer::allocate(fields_.batch_bytes())});
    outputs_.push_back(Buffer::allocate(fields_.report_bytes()));
    scoring_inputs_ = inputs_;
    scoring_inputs_[kWeights] = updates_[kWeights].values;
  }

  void pick(int step) {
    const Buffer& batch = inputs_[kBatchSlot];
    fields_.dropout_key.in<int32_t>(batch)[0] = step;
    for (int64_t i = 0; i < net_.batch_size; ++i) {
      const auto image = static_cast<int32_t>((step * net_.batch_size + i) % labels_.size());
      fields_.inputs[0].in<Pick>(batch)[i] = {image};
      fields_.sample_weights.in<float>(batch)[i] = 1.0F / static_cast<float>(net_.batch_size);
      fields_.targets.in<int32_t>(batch)[i] = labels_[image];
    }
  }

  void step() { training_->run(inputs_, outputs_); }
  void score() { scoring_->run(scoring_inputs_, outputs_); }

  void update(int step) {
    for (const Segment segment : kSegments) {
      const double rate = segment == kStatistics ? 0.1 : net_.rate;
      std::visit([&](auto& rule) { rule.prepare(rate, step); }, updates_[segment].rule);
      backend_.update(updates_[segment]);
    }
  }

  double loss() const {
    const std::span losses = fields_.losses.in<float>(outputs_[kReportSlot]);
    return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
  }

 private:
  void add_segment(Segment segment, DType wire) {
    const auto array = [&](DType dtype) {
      return Array{dtype, backend_.allocate(model_.layout().size(segment) * size_of(dtype))};
    };
    const Update& update =
        updates_[segment] = {segment == kStatistics ? MovingAverage{} : net_.rule,
                             array(wire),
                             1,
                             array(DType::f32).buffer,
                             {array(DType::f32).buffer, array(DType::f32).buffer},
                             array(wire)};
    model_.layout().initialize(0, segment, 0, update.values.as<float>());
    backend_.scale(update.snapshot, {DType::f32, update.values}, 1, Backend::Write::replace);
    inputs_.push_back(update.snapshot.buffer);
    outputs_.push_back(update.gradient.buffer);
  }

  Backend& backend_;
  Case net_;
  Tensor images_;
  std::span<const uint8_t> labels_;
  Model model_;
  StepFields fields_;
  std::unique_ptr<Program> training_;
  std::unique_ptr<Program> scoring_;
  PerSegment<Update> updates_;
  std::vector<Buffer> inputs_;
  std::vector<Buffer> scoring_inputs_;
  std::vector<Buffer> outputs_;
};

class Stopwatch {
 public:
  void time(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    laps_.emplace_back(std::chrono::steady_clock::now() - start);
  }

  double median_ms() {
    std::ranges::sort(laps_);
    return laps_[laps_.size() / 2].count();
  }

 private:
  std::vector<std::chrono::duration<double, std::milli>> laps_;
};

void print_times(Trainer& trainer, int64_t batch_size, const Options& options) {
  Stopwatch steps;
  Stopwatch updates;
  Stopwatch scores;
  for (int step = 0; step < options.warm_up + options.steps; ++step) {
    if (step == options.warm_up) steps = updates = {};
    trainer.pick(step);
    steps.time([&] { trainer.step(); });
    updates.time([&] { trainer.update(step); });
  }
  const double loss = trainer.loss();
  for (int step = 0; step < options.steps; ++step) {
    trainer.pick(step);
    scores.time([&] { trainer.score(); });
  }
  const double rate =
      1000 * static_cast<double>(batch_size) / (steps.median_ms() + updates.median_ms());
  fmt::print("{:8.2f} {:10.2f} {:10.0f} {:9.2f} {:7.3f}\n", steps.median_ms(), updates.median_ms(),
             rate, scores.median_ms(), loss);
}

void run(const Options& options) {
  const Tensor images = read_idx(options.data / "train-images-idx3-ubyte.gz");
  const Tensor labels = read_idx(options.data / "train-labels-idx1-ubyte.gz");
  const auto backend = make_cpu_backend(options.threads);
  fmt::print("{}; threads: {}; medians of {} steps after {}\n", cpu_description(), options.threads,
             options.steps, options.warm_up);
  fmt::print("net     type  batch  step ms  update ms  samples/s  score ms    loss\n");
  for (const std::string& name : options.nets) {
    Case net = nets().at(name);
    if (options.batch_size > 0) net.batch_size = options.batch_size;
    for (const std::string& precision : options.precisions) {
      Trainer trainer(*backend, net, precision == "bf16" ? DType::bf16 : DType::f32, images,
                      labels);
      fmt::print("{:7} {} {:6} ", name, precision, net.batch_size);
      print_times(trainer, net.batch_size, options);
    }
  }
}

}  // namespace
}  // namespace troupe

int main(int argc, char** argv) try {
  troupe::Options options;
  CLI::App app("Times bare training steps on the CPU back end");
  app.option_defaults()->always_capture_default();
  app.add_option("data", options.data, "Folder with MNIST or Fashion-MNIST, gzipped")->required();
  app.add_option("--nets", options.nets)->check(CLI::IsMember(troupe::nets()));
  app.add_option("--precisions", options.precisions)->check(CLI::IsMember({"fp32", "bf16"}));
  app.add_option("--batch", options.batch_size, "0 takes each net's own");
  app.add_option("--threads", options.threads);
  app.add_option("--warm-up", options.warm_up, "Steps that train but are not timed")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--steps", options.steps)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  troupe::run(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
