#pragma once

#include <filesystem>
#include <string>

#include "runtime/core/error.h"
#include "runtime/core/file.h"
#include "runtime/core/tensor.h"

namespace troupe {

/// NumPy's name for `T`, as "<f4".
template <class T>
std::string npy_type() {
  const char kind = std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u');
  return {sizeof(T) == 1 ? '|' : '<', kind, static_cast<char>('0' + sizeof(T))};
}

/// Calls `visit` with a zero of the type that has NumPy's name `type`. Booleans are bytes.
template <class Visit>
void with_npy_type(const std::string& type, Visit visit) {
  const auto visit_any = [&]<class... T>(T... zeros) {
    return ((type == npy_type<T>() && (visit(zeros), true)) || ...);
  };
  if (type == "|b1") return visit(uint8_t{});
  if (!visit_any(_Float16{}, float{}, double{}, int64_t{}, uint64_t{}, int32_t{}, uint32_t{},
                 int16_t{}, uint16_t{}, int8_t{}, uint8_t{})) {
    throw InputError("its type is `{}`, but only little-endian numbers can be read", type);
  }
}

/// Writes a whole array, or nothing.
void write_npy(const std::filesystem::path& file, const std::string& type, const Shape& shape,
               std::span<const std::byte> body);

/// An NPY file of numbers. It is mapped, unless it is gzipped.
class NpyArray {
 public:
  /// Throws InputError, naming the file.
  explicit NpyArray(const std::filesystem::path& file);

  static bool is_npy(const std::filesystem::path& file);

  const std::string& type() const { return type_; }
  const Shape& shape() const { return shape_; }
  const Buffer& body() const { return body_; }

  /// The elements from `first` on, counted in row-major order however they are stored.
  void read(size_t first, std::span<float> numbers) const;
  void read(size_t first, std::span<uint8_t> numbers) const;
  std::vector<double> doubles() const;
  /// An element as text. A whole number has no decimals, so that it can serve as an id.
  std::string text_of(size_t element) const;

 private:
  void read_header(const std::string& header);
  size_t stored_index(size_t element) const;
  template <class Number>
  void convert(size_t first, std::span<Number> numbers) const;

  std::string type_;
  Shape shape_;
  bool is_column_major_ = false;
  Buffer body_;
};

/// Writes an NPY file a piece at a time.
class NpyWriter {
 public:
  /// The array's last axis has `columns`, unless that is 0.
  NpyWriter(const std::filesystem::path& file, std::string type, size_t columns = 0);

  template <class T>
  void add(std::span<const T> elements) {
    elements_ += elements.size();
    file_.add(std::as_bytes(elements));
  }
  size_t elements() const { return elements_; }
  /// Adds zeros, with room on the disk for them, and finishes. Writing to the result fills them in.
  Buffer finish_with_room(size_t elements);
  /// More may be added afterward, if it is called again.
  void finish();

 private:
  BufferedFile file_;
  std::string type_;
  size_t columns_;
  size_t elements_ = 0;
};

}  // namespace troupe
