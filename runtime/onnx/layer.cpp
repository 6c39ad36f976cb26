#include "runtime/onnx/layer.h"

#include <fmt/format.h>

#include <mutex>
#include <ranges>

#include "runtime/core/arithmetic.h"
#include "runtime/core/error.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/onnx/predict.h"

namespace troupe::onnx {
namespace {

/// The losses take raw scores, and Keras's models end by turning those into probabilities.
void leave_probabilities_to(LossKind loss, Body& body) {
  std::set<std::string> passing{"Identity", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze"};
  if (loss == LossKind::binary_cross_entropy) passing.insert({"Gather", "Slice", "Transpose"});
  body.outputs.resize(1);
  std::string name = body.outputs[0];
  for (Operation& operation : std::views::reverse(body.operations)) {
    if (operation.outputs != std::vector{name} || operation.inputs.empty()) continue;
    if ((operation.type == "Softmax" && loss == LossKind::cross_entropy) ||
        (operation.type == "Sigmoid" && loss == LossKind::binary_cross_entropy)) {
      operation = {"Identity", operation.inputs, operation.outputs, {}};
      return;
    }
    if (!passing.contains(operation.type)) return;
    name = operation.inputs[0];
  }
}

Expr fitted(const Expr& x, const Signature& input) {
  const Fitting fitting = fitting_of(x.shape(), input);
  const Expr moved = fitting.moves_channels ? transpose(x, {0, 3, 1, 2}) : x;
  return moved.shape() == fitting.shape ? moved : reshape(moved, fitting.shape);
}

class OnnxLayer {
 public:
  OnnxLayer(Model model, LossKind loss) : model_(std::move(model)) {
    leave_probabilities_to(loss, model_.body);
  }

  Expr build(Net& net, const Expr& samples) {
    const Signature& input = model_.body.inputs[0];
    const Expr x = fitted(samples, input);
    const int64_t count = x.extent(0);
    const int64_t fixed =
        input.shape && !input.shape->empty() ? input.shape->at(0) : Signature::kAny;
    Importer importer(model_, net.network(), Use::training);
    if (fixed < 1 || fixed == count) return scores_of(importer, x);
    std::call_once(tried_, [&] {
      Shape shape = x.shape();
      shape[0] = fixed;
      shapes_ = shapes_to_rebatch(model_, shape, *make_cpu_backend(1));
    });
    if (shapes_) {
      Importer rebatching(model_, net.network(), Use::training, Rebatch{fixed, count, shapes_});
      return scores_of(rebatching, x);
    }
    if (count > fixed) {
      throw InputError(
          "the model works only for a batch of {0}; set train.batch_size and eval.batch_size to "
          "{0}, or export it with a dynamic batch",
          fixed);
    }
    std::vector<double> picks(fixed);
    for (int64_t row = 0; row < fixed; ++row) picks[row] = row % count;
    return slice(scores_of(importer, take(x, {{fixed}, picks})), 0, 0, count);
  }

 private:
  Expr scores_of(Importer& importer, const Expr& x) const {
    importer.give(model_.body.inputs[0].name, {x, model_.body.inputs[0].type});
    const Expr scores = importer.run()[0].x;
    const bool is_a_row = rank_of(scores) > 0 && Slabs(scores.shape(), 0, 2).inner == 1;
    return is_a_row ? flatten(scores) : scores;
  }

  Model model_;
  std::once_flag tried_;
  std::shared_ptr<const std::map<std::string, Shape>> shapes_;
};

std::string format_names(const std::set<std::string>& names) {
  constexpr size_t kMaxShownCount = 20;
  return fmt::format(
      "`{}`{}",
      fmt::join(names | std::views::take(kMaxShownCount) | std::ranges::to<std::vector>(), "`, `"),
      names.size() > kMaxShownCount ? fmt::format(" and {} more", names.size() - kMaxShownCount)
                                    : "");
}

/// Returns whether `name` is that of an initializer, or of its layer.
bool set_learning(Model& model, const std::string& name, bool learns) {
  bool is_found = false;
  for (const auto& [initializer, literal] : model.body.initializers) {
    if (literal.floats.empty() ||
        !(is_named({initializer}, name) || initializer.starts_with(name + "#")))
      continue;
    is_found = true;
    model.undetermined.erase(initializer);
    if (learns) model.learning.insert(initializer);
    if (!learns) model.learning.erase(initializer);
  }
  return is_found;
}

void resolve_parameters(Model& model, const TrainingRules& rules, LayerList& list) {
  if (!model.lost_parameters.empty() && !rules.allows_missing_parameters) {
    throw InputError(
        "{}: PyTorch's exporter merged, untied or dropped parameters ({}), so it would not learn "
        "as the "
        "original does. Export it with torch.onnx.export(..., optimize=False), or with "
        "dynamo=False, do_constant_folding=False, training=torch.onnx.TrainingMode.TRAINING. To "
        "train it as it is, set model.allow_missing_parameters",
        model.origin, format_names(model.lost_parameters));
  }
  for (const std::string& name : rules.learned) {
    if (!set_learning(model, name, true))
      throw InputError("model.learn: {} has no float initializer `{}`", model.origin, name);
  }
  std::erase_if(list.frozen,
                [&](const std::string& name) { return set_learning(model, name, false); });
  if (!model.undetermined.empty()) {
    throw InputError(
        "{} does not say whether these initializers learn: {}. List each in model.learn or in "
        "model.freeze",
        model.origin, format_names(model.undetermined));
  }
  for (const std::string& name : model.learning) {
    if (is_moderate(model.body.initializers.at(name))) continue;
    throw InputError(
        "{}: the parameter `{}` holds NaN, or a number beyond 1e30; replace that, or list it in "
        "model.freeze",
        model.origin, name);
  }
}

}  // namespace

Loaded load_into(LayerList& list, const std::filesystem::path& file, const TrainingRules& rules,
                 const std::string& origin) {
  Model model = read_training_model(file, rules.is_format_1);
  if (model.body.inputs.size() != 1)
    throw InputError("{}: a model to train must have one input, and this has {}", file.string(),
                     model.body.inputs.size());
  if (!rules.is_format_1) resolve_parameters(model, rules, list);
  Loaded loaded{fmt::format("onnx {:016x}", model.digest())};
  if (model.may_lack_dropout) {
    loaded.note = fmt::format(
        "{} has no dropout, as if exported for inference; if the original has any, export it for "
        "training",
        file.filename().string());
  }
  list.takes_ids = !is_float(model.body.inputs[0].type);
  list.layers = {
      {std::bind_front(&OnnxLayer::build, std::make_shared<OnnxLayer>(std::move(model), list.loss)),
       origin, file.filename()}};
  return loaded;
}

}  // namespace troupe::onnx
