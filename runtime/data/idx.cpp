#include "runtime/data/idx.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/text/byte_source.h"

namespace troupe {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 36;

std::array<std::byte, 4> header_word(ByteSource& source) {
  std::array<std::byte, 4> word{};
  if (source.read(word) < word.size()) throw InputError("it is cut off within the IDX header");
  return word;
}

template <class T>
T from_big_endian(const std::byte* bytes) {
  std::array<std::byte, sizeof(T)> reversed{};
  std::reverse_copy(bytes, bytes + sizeof(T), reversed.begin());
  return std::bit_cast<T>(reversed);
}

/// The memory stays untouched until it is read into, since a damaged header may claim any size.
Buffer read_body(ByteSource& source, const Shape& shape, size_t element_bytes) {
  const size_t size = element_count(shape) * element_bytes;
  const std::shared_ptr<void> memory(std::malloc(size), &std::free);
  if (!memory) throw InputError("its {} numbers do not fit in memory", to_string(shape));
  Buffer body(memory, memory.get(), size);
  if (const size_t count = source.read(body.as<std::byte>()); count < size) {
    throw InputError("it is cut off: its header promises {}, which is {} bytes, but {} follow",
                     to_string(shape), size, count);
  }
  if (std::array<std::byte, 1> more{}; source.read(more) > 0) {
    throw InputError("it holds more than the {} that its header promises", to_string(shape));
  }
  return body;
}

template <class T>
Tensor read_as_floats(ByteSource& source, const Shape& shape) {
  const Buffer body = read_body(source, shape, sizeof(T));
  Tensor tensor{TensorType{DType::f32, shape},
                Buffer::allocate(element_count(shape) * sizeof(float))};
  const std::span numbers = tensor.buffer.as<float>();
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<float>(from_big_endian<T>(body.data() + i * sizeof(T)));
    if (!std::isfinite(numbers[i])) {
      throw InputError("sample {} holds {}", i / (numbers.size() / shape[0]), numbers[i]);
    }
  }
  return tensor;
}

Tensor read_tensor(ByteSource& source) {
  const auto magic = header_word(source);
  if (magic[0] != std::byte{0} || magic[1] != std::byte{0} || magic[3] == std::byte{0}) {
    throw InputError("it is not an IDX file");
  }
  Shape shape(std::to_integer<size_t>(magic[3]));
  for (int64_t& extent : shape) extent = from_big_endian<uint32_t>(header_word(source).data());
  if (element_count(shape) == 0) throw InputError("it is empty: its shape is {}", to_string(shape));
  if (element_count(shape) > kMaxElements) {
    throw InputError("its shape {} is past the limit of 2^36 numbers", to_string(shape));
  }
  switch (std::to_integer<int>(magic[2])) {
    case 0x08: return {TensorType{DType::u8, shape}, read_body(source, shape, 1)};
    case 0x09: return read_as_floats<int8_t>(source, shape);
    case 0x0b: return read_as_floats<int16_t>(source, shape);
    case 0x0c: return read_as_floats<int32_t>(source, shape);
    case 0x0d: return read_as_floats<float>(source, shape);
    case 0x0e: return read_as_floats<double>(source, shape);
    default:
      throw InputError("its element type {:#04x} is not one of IDX's",
                       std::to_integer<int>(magic[2]));
  }
}

}  // namespace

Tensor read_idx(const std::filesystem::path& file) {
  try {
    // Each process of a job reads it, and reads it again after a restart.
    if (std::error_code missing; is_other(file, missing))
      throw InputError("it is a pipe or a device, not a file");
    ByteSource source(file);
    return read_tensor(source);
  } catch (const InputError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
}

}  // namespace troupe
