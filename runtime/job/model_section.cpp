#include <fmt/format.h>

#include "runtime/job/sections.h"
#include "runtime/job/users_settings.h"

namespace troupe {
namespace {

constexpr uint64_t kMaxWidth = 1 << 24;
constexpr uint64_t kMaxWindow = 1024;
constexpr size_t kMaxLayers = 1000;

/// A layer, and its settings in full. Checkpoints keep that text to recognise their model, so the
/// text for a given layer must never change.
struct Parsed {
  LayerKind kind;
  std::string settings;
};

/// `dense: 10` is short for `dense: {units: 10}`, where `units` is the first of `keys`.
Setting main_setting(const Setting& layer, const Names& keys) {
  if (!layer.is_map()) return layer;
  layer.allow(keys);
  return layer[keys[0]];
}

SquareWindow read_window(const Setting& layer, int size, int stride) {
  SquareWindow window{size, stride};
  layer["stride"].read(window.stride, 1, kMaxWindow);
  layer["padding"].read_choice(window.padding, {"valid", "same"});
  return window;
}

std::string text_of(const SquareWindow& window) {
  return fmt::format("{0}x{0}/{1} {2}", window.size, window.stride,
                     window.padding == Padding::same ? "same" : "valid");
}

Parsed read_conv(const Setting& layer) {
  layer.allow({"filters", "kernel", "stride", "padding"});
  const ConvLayer conv{static_cast<int>(layer["filters"].whole(1, kMaxWidth)),
                       read_window(layer, layer["kernel"].whole(1, kMaxWindow), 1)};
  return {conv, fmt::format(" {} {}", conv.filters, text_of(conv.window))};
}

Parsed read_dense(const Setting& layer) {
  const int units = main_setting(layer, {"units"}).whole(1, kMaxWidth);
  return {DenseLayer{units}, fmt::format(" {}", units)};
}

template <class Pool>
Parsed read_pool(const Setting& layer) {
  const int size = main_setting(layer, {"size", "stride", "padding"}).whole(1, kMaxWindow);
  const SquareWindow window = read_window(layer, size, size);
  return {Pool{window}, " " + text_of(window)};
}

/// The rate changes how a model is trained, not what its parameters mean.
Parsed read_dropout(const Setting& layer) {
  return {DropoutLayer{static_cast<float>(main_setting(layer, {"rate"}).number(kBelowOne))}};
}

template <auto kLayer>
Parsed read_bare(const Setting& layer) {
  if (layer.is_given() && !(layer.is_map() && layer.entries().empty()))
    layer.refuse("takes no settings");
  return {kLayer};
}

constexpr std::pair<std::string_view, Parsed (*)(const Setting&)> kLayerReaders[]{
    {"conv", read_conv},
    {"dense", read_dense},
    {"max_pool", read_pool<MaxPoolLayer>},
    {"avg_pool", read_pool<AveragePoolLayer>},
    {"batch_norm", read_bare<BatchNormLayer{}>},
    {"dropout", read_dropout},
    {"flatten", read_bare<FlattenLayer{}>},
    {"relu", read_bare<ActivationLayer{Activation::relu}>},
    {"leaky_relu", read_bare<ActivationLayer{Activation::leaky_relu}>},
    {"elu", read_bare<ActivationLayer{Activation::elu}>},
    {"sigmoid", read_bare<ActivationLayer{Activation::sigmoid}>},
    {"tanh", read_bare<ActivationLayer{Activation::tanh}>},
    {"gelu", read_bare<ActivationLayer{Activation::gelu}>},
    {"silu", read_bare<ActivationLayer{Activation::silu}>},
};

}  // namespace

std::vector<Layer> read_layers(const Setting& layers, Job& job) {
  if (layers.items().size() > kMaxLayers)
    layers.refuse(fmt::format("is past the limit of {} layers", kMaxLayers));
  Names names = names_of(kLayerReaders);
  names.append_range(names_of(job.extensions->models));
  std::vector<Layer> list;
  for (const Setting& layer : layers.items()) {
    if (layer.is_map() && layer.entries().size() != 1) {
      layer.refuse("must be one layer, with its settings indented below its name or in braces");
    }
    const std::string name = layer.is_map() ? layer.entries()[0].key() : layer.text();
    if (const size_t kind = layer.match(name, names, "layer"); kind < std::size(kLayerReaders)) {
      const Parsed parsed = kLayerReaders[kind].second(layer[name]);
      list.push_back({parsed.kind, layer.origin(), name + parsed.settings});
    } else {
      list.push_back(read_users_layer(layer, name, settings_in(layer[name], {}), job));
    }
    job.model_text += list.back().text + ", ";
  }
  return list;
}

void read_model(const Setting& model, Job& job) {
  if (model.has("type")) {
    read_users_model(model, job);
    if (job.step) return;
  } else if (model.has("onnx")) {
    model.allow({"onnx", "loss", "freeze", "learn", "allow_missing_parameters"});
    for (const Setting& name : model["learn"].one_or_more())
      job.onnx_learned.push_back(name.text());
    model["allow_missing_parameters"].read(job.allows_missing_parameters);
    model["onnx"].read(job.onnx_file);
  } else {
    model.allow({"layers", "loss", "freeze", "two_tower", "click", "onnx", "type"});
    job.model.layers = read_layers(model["layers"], job);
    if (job.model.layers.empty())
      model["layers"].refuse(fmt::format("must list from 1 to {} layers", kMaxLayers));
  }

  const Names losses{"cross_entropy", "binary_cross_entropy", "squared_error"};
  model["loss"].read_choice(job.model.loss, losses);
  job.model_text += losses[static_cast<size_t>(job.model.loss)];
  for (const Setting& name : model["freeze"].one_or_more()) job.model.frozen.push_back(name.text());
}

}  // namespace troupe
