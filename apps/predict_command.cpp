#include <fmt/format.h>

#include <cmath>

#include "apps/commands.h"
#include "runtime/cluster/remote_files.h"
#include "runtime/core/convert.h"
#include "runtime/onnx/predict.h"
#include "runtime/report/console.h"
#include "runtime/text/npy.h"
#include "runtime/training/device_pool.h"
#include "runtime/training/exported_model.h"

namespace troupe {
namespace {

using onnx::Element;

onnx::Model open_model(const PredictOptions& options, const Extensions& extensions,
                       Console& console) {
  const RunFolder place(local_copy({}, options.model));
  if (!is_directory(place.path())) return onnx::read_model(place.path());
  if (!options.accepts_failed_run) place.require_not_failed(kLastCheckpointFlag);
  return onnx::parse_model(exported_model(place, place.read_job(extensions), console.warner()),
                           options.model);
}

std::string npy_name_of(Element type) {
  if (type == Element::bf16) throw InputError("NPY files cannot hold bfloat16");
  return onnx::npy_name(type);
}

onnx::Literal read_input(const std::string& file, const onnx::Signature& input, bool scales_bytes) {
  const std::string type = npy_name_of(input.type);
  const NpyArray array(local_copy({}, file));
  onnx::Literal literal{input.type, array.shape()};
  const size_t count = element_count(literal.shape);
  if (is_float(input.type)) {
    const bool has_bytes = array.type() == npy_type<uint8_t>();
    if (has_bytes && !scales_bytes)
      throw InputError(
          "{} holds bytes, but `{}` takes floats; save it as float32, scaled as the model expects",
          file, input.name);
    if (array.type() == npy_type<double>()) {
      for (const double number : array.doubles()) onnx::require_float_range(number, file);
    }
    literal.floats = Buffer::allocate(count * sizeof(float));
    array.read(0, literal.floats.as<float>());
    for (float& number : literal.floats.as<float>()) number *= has_bytes ? 1.0F / 255 : 1;
    return literal;
  }
  literal.wholes = array.doubles();
  with_npy_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const double most =
          input.type == Element::boolean
              ? 1
              : std::min(static_cast<double>(std::numeric_limits<T>::max()), 0x1p53 - 1);
      const double least = std::max<double>(std::numeric_limits<T>::min(), 1 - 0x1p53);
      for (const double number : literal.wholes) {
        if (number < least || number > most || number != std::floor(number))
          throw InputError("{} holds {}, but `{}` takes whole numbers from {} to {}", file, number,
                           input.name, least, most);
      }
    }
  });
  return literal;
}

std::vector<onnx::Literal> read_inputs(const onnx::Model& model,
                                       const std::vector<std::string>& given) {
  const std::vector<onnx::Signature>& wanted = model.body.inputs;
  std::vector<std::string> described;
  described.reserve(wanted.size());
  for (const onnx::Signature& input : wanted)
    described.push_back(fmt::format("`{}` {}", input.name, input.shape_text()));
  const auto refuse = [&](const std::string& problem) {
    throw InputError("{}; the model takes {}", problem,
                     wanted.empty() ? "no input" : fmt::to_string(fmt::join(described, ", ")));
  };
  std::map<std::string, std::string> files;
  for (const std::string& word : given) {
    const auto named = std::ranges::find_if(
        wanted, [&](const onnx::Signature& input) { return word.starts_with(input.name + "="); });
    const bool is_bare = named == wanted.end();
    if (is_bare && (wanted.size() != 1 || (word.contains('=') && !std::filesystem::exists(word))))
      refuse(fmt::format("--input {} must be NAME=FILE.npy", word));
    const std::string& name = is_bare ? wanted[0].name : named->name;
    if (!files.emplace(name, is_bare ? word : word.substr(name.size() + 1)).second)
      refuse(fmt::format("`{}` is given twice", name));
  }
  std::vector<onnx::Literal> inputs;
  for (const onnx::Signature& input : wanted) {
    if (!files.contains(input.name)) refuse(fmt::format("`{}` has no --input", input.name));
    inputs.push_back(read_input(files[input.name], input, model.scales_bytes));
  }
  return inputs;
}

void write_output(const std::filesystem::path& file, const onnx::Literal& output) {
  with_npy_type(npy_name_of(output.type), [&]<class T>(T) {
    const std::span floats = output.floats.as<const float>();
    const std::vector<T> stored =
        is_float(output.type) ? convert_elements<T>(floats) : convert_elements<T>(output.wholes);
    write_npy(file, onnx::npy_name(output.type), output.shape, std::as_bytes(std::span(stored)));
  });
}

}  // namespace

int predict_command(const PredictOptions& options, const Extensions& extensions) {
  Console console;
  const onnx::Model model = open_model(options, extensions, console);
  const RunFolder out(options.out);
  std::vector<std::filesystem::path> files;
  for (size_t i = 0; i < model.body.outputs.size(); ++i)
    require_new_path(files.emplace_back(out.path() / fmt::format("output_{}.npy", i)), "--out");
  const DevicePool devices(
      {.workers = 1}, {options.device == "cuda" ? DeviceChoice::cuda : DeviceChoice::cpu}, false);
  const std::vector outputs =
      onnx::predict(model, read_inputs(model, options.inputs), *devices.for_worker(0));
  const auto lock = out.lock();
  for (size_t i = 0; i < outputs.size(); ++i) {
    // Another process may have written it meanwhile.
    require_new_path(files[i], "--out");
    write_output(files[i], outputs[i]);
    fmt::print("{}: {:?} {}\n", files[i].string(), model.body.outputs[i],
               to_string(outputs[i].shape));
  }
  return 0;
}

}  // namespace troupe
