#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "runtime/core/tensor.h"

// An ONNX file, checked, and free of protobuf.
namespace troupe::onnx {

/// With ONNX's own numbers.
enum class Element : uint8_t {
  f32 = 1,
  u8,
  i8,
  u16,
  i16,
  i32,
  i64,
  boolean = 9,
  f16,
  f64,
  u32,
  u64,
  bf16 = 16
};

/// Throws InputError for strings and the other types that are not listed.
Element element_of(int64_t number);
bool is_float(Element type);
/// NumPy's name, as "<f4"; empty if it has none.
std::string npy_name(Element type);
/// Refuses a number that fp32 would make infinite.
void require_float_range(double number, const std::string& holder);

struct Literal {
  Element type = Element::f32;
  Shape shape;
  Buffer floats;               ///< f32, for any float type.
  std::vector<double> wholes;  ///< For the others.
};

/// Whether it is free of the huge numbers that stand for infinity in masks.
bool is_moderate(const Literal& literal);

/// An input or an output of a model.
struct Signature {
  static constexpr int64_t kAny = -1;

  std::string name;
  Element type = Element::f32;
  std::optional<Shape> shape;

  /// As "[?, 3, 32, 32]".
  std::string shape_text() const;
};

/// How a batch is given to an input.
struct Fitting {
  bool moves_channels = false;  ///< From the last of four axes to the second.
  Shape shape;
};

/// Images may have their channels last, or be flattened, and axes of extent 1 may come or go. The
/// number of samples is free. Throws InputError.
Fitting fitting_of(const Shape& batch, const Signature& input);

struct Body;

struct Attribute {
  std::vector<double> numbers;
  std::string text;
  std::optional<Literal> literal;
  std::shared_ptr<const Body> body;
};

struct Operation {
  std::string type;
  std::vector<std::string> inputs;  ///< One that is left out has an empty name.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Body {
  std::vector<Operation> operations;
  std::map<std::string, Literal> initializers;
  std::vector<Signature> inputs;
  std::vector<std::string> outputs;
};

struct Model {
  std::string origin;
  int opset = 0;
  Body body;
  bool scales_bytes = false;  ///< It was trained on bytes that were divided by 255.

  /// The rest is set only for training. The first three name initializers.
  std::set<std::string> learning;
  std::set<std::string> undetermined;     ///< The file does not say whether these learn.
  std::set<std::string> lost_parameters;  ///< Those that its exporter merged or dropped.
  bool may_lack_dropout = false;          ///< Whether it looks exported for inference.
  bool is_format_1 = false;               ///< Whether it is trained as in a run of that format.

  /// Checkpoints keep it, so it must never change for a given file.
  uint64_t digest() const;
};

enum class Use : uint8_t { as_written, training };

/// These three throw InputError, naming the file, and all operators in it that are not supported.
Model read_model(const std::filesystem::path& file);
Model read_training_model(const std::filesystem::path& file, bool is_format_1);
Model parse_model(const std::string& bytes, const std::string& origin);

/// The file as it is read for training, with its external data taken in.
std::string training_copy(const std::filesystem::path& file, bool is_format_1);
/// That, with these f32 values for its initializers, and set up for inference.
std::string trained_copy(const std::filesystem::path& file, bool is_format_1,
                         const std::map<std::string, Buffer>& values, bool scales_bytes);

}  // namespace troupe::onnx
