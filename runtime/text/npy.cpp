#include "runtime/text/npy.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <regex>

#include "runtime/core/arithmetic.h"
#include "runtime/text/byte_source.h"

namespace troupe {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 4096;
constexpr size_t kWrittenHeaderBytes = 128;

std::string read_text(ByteSource& source, size_t size) {
  std::string text(size, '\0');
  if (source.read(std::as_writable_bytes(std::span(text))) < size)
    throw InputError("it is cut off within the NPY header");
  return text;
}

/// The memory stays untouched until it is read into, since a damaged header may claim any size.
Buffer read_packed(ByteSource& source, size_t most_bytes) {
  const Buffer room = Buffer::reserve(most_bytes);
  return room.slice(0, source.read(room.as<std::byte>()));
}

template <class T>
T element_at(const Buffer& body, size_t index) {
  T element;
  std::memcpy(&element, body.data() + index * sizeof(T), sizeof(T));
  return element;
}

/// At least kWrittenHeaderBytes long.
std::string header_for(const std::string& type, const Shape& shape) {
  const std::string fields =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t start = kMagic.size() + 4;
  const size_t length = round_up(start + fields.size() + 1, kWrittenHeaderBytes) - start;
  return fmt::format("{}\x01{}{}{}{:<{}}\n", kMagic, '\0', static_cast<char>(length % 256),
                     static_cast<char>(length / 256), fields, length - 1);
}

}  // namespace

void write_npy(const std::filesystem::path& file, const std::string& type, const Shape& shape,
               std::span<const std::byte> body) {
  DraftFile draft(file);
  draft.add(header_for(type, shape));
  draft.add({reinterpret_cast<const char*>(body.data()), body.size()});
  draft.commit();
}

bool NpyArray::is_npy(const std::filesystem::path& file) try {
  ByteSource source(file);
  return read_text(source, kMagic.size()) == kMagic;
} catch (const InputError&) {
  return false;
}

NpyArray::NpyArray(const std::filesystem::path& file) try {
  ByteSource source(file);
  const std::string start = read_text(source, kMagic.size() + 2);
  if (!start.starts_with(kMagic)) throw InputError("it is not an NPY file");
  const std::string length = read_text(source, start[kMagic.size()] == 1 ? 2 : 4);
  size_t header_bytes = 0;
  std::memcpy(&header_bytes, length.data(), length.size());
  if (header_bytes > kMaxHeaderBytes) throw InputError("its NPY header is malformed");
  read_header(read_text(source, header_bytes));

  size_t bytes = 0;
  with_npy_type(type_, [&](auto zero) { bytes = element_count(shape_) * sizeof zero; });
  if (source.is_packed()) {
    body_ = read_packed(source, bytes + 1);
  } else {
    const Buffer whole = File(file, O_RDONLY).map(File::Access::read);
    const size_t skipped = start.size() + length.size() + header_bytes;
    body_ = whole.slice(skipped, whole.size() - skipped);
  }
  if (body_.size() != bytes) {
    throw InputError("its header promises {}, which is {} bytes, but {} follow", to_string(shape_),
                     bytes, body_.size() < bytes ? "fewer" : "more");
  }
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

void NpyArray::read_header(const std::string& header) {
  const auto field = [&](const char* pattern) {
    std::smatch match;
    if (!std::regex_search(header, match, std::regex(pattern)))
      throw InputError("its NPY header does not describe a plain array of numbers");
    return match.str(1);
  };
  type_ = field(R"('descr': *'([^']*)')");
  is_column_major_ = field(R"('fortran_order': *(True|False))") == "True";
  const std::string extents = field(R"('shape': *\(((\d{1,15},? *){0,8})\))");
  for (char* next = const_cast<char*>(extents.c_str()); *next != '\0'; next += strspn(next, ", "))
    shape_.push_back(std::strtoll(next, &next, 10));
}

size_t NpyArray::stored_index(size_t element) const {
  if (!is_column_major_) return element;
  size_t index = 0;
  for (size_t axis = shape_.size(); axis-- > 0; element /= shape_[axis])
    index = index * shape_[axis] + element % shape_[axis];
  return index;
}

template <class Number>
void NpyArray::convert(size_t first, std::span<Number> numbers) const {
  if (type_ == npy_type<Number>() && !is_column_major_) {
    std::copy_n(body_.data() + first * sizeof(Number), numbers.size_bytes(),
                reinterpret_cast<std::byte*>(numbers.data()));
    return;
  }
  with_npy_type(type_, [&]<class T>(T) {
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<Number>(element_at<T>(body_, stored_index(first + i)));
  });
}

void NpyArray::read(size_t first, std::span<float> numbers) const { convert(first, numbers); }
void NpyArray::read(size_t first, std::span<uint8_t> numbers) const { convert(first, numbers); }

std::vector<double> NpyArray::doubles() const {
  std::vector<double> numbers(element_count(shape_));
  convert(0, std::span(numbers));
  return numbers;
}

std::string NpyArray::text_of(size_t element) const {
  std::string text;
  with_npy_type(type_, [&]<class T>(T) {
    const T number = element_at<T>(body_, stored_index(element));
    if constexpr (std::is_integral_v<T>) {
      text = std::to_string(number);
    } else {
      const auto wide = static_cast<double>(number);
      text = wide == std::floor(wide) ? fmt::format("{:.0f}", wide) : fmt::format("{}", wide);
    }
  });
  return text;
}

NpyWriter::NpyWriter(const std::filesystem::path& file, std::string type, size_t columns)
    : file_(file), type_(std::move(type)), columns_(columns) {
  file_.add(std::array<std::byte, kWrittenHeaderBytes>{});
}

void NpyWriter::finish() {
  const auto [elements, columns] = std::pair<int64_t, int64_t>(elements_, columns_);
  const std::string header =
      header_for(type_, columns == 0 ? Shape{elements} : Shape{elements / columns, columns});
  file_.flush().write_at(0, std::as_bytes(std::span(header)));
}

Buffer NpyWriter::finish_with_room(size_t elements) {
  const size_t bytes = elements * (type_.back() - '0');
  elements_ += elements;
  finish();
  const File& file = file_.flush();
  const size_t start = file.size();
  file.grow_to(start + bytes);
  return file.map(File::Access::write).slice(start, bytes);
}

}  // namespace troupe
