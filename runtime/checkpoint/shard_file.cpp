#include "runtime/checkpoint/shard_file.h"

#include <algorithm>
#include <cmath>
#include <system_error>

#include "runtime/checkpoint/row_files.h"
#include "runtime/core/arithmetic.h"
#include "runtime/core/checksum.h"

namespace troupe {
namespace {

/// A piece is read whole to check it, so this bounds what resharding reads in vain.
constexpr size_t kPieceElements = size_t{1} << 20U;

/// A sum over blocks, which shards never split, so that it does not depend on who holds which.
uint64_t digest_of(const Stretch& values) {
  const std::span numbers = values.numbers.as<const float>();
  uint64_t sum = 0;
  for (size_t at = 0; at < numbers.size(); at += Layout::kBlock) {
    const uint64_t place = (values.first + at) * kSegments.size() + values.plane.segment;
    sum += checksum(std::as_bytes(numbers.subspan(at, Layout::kBlock)), place);
  }
  return sum;
}

std::vector<float> read_piece(const Store& store, const std::string& file, size_t offset,
                              const Piece& piece) {
  if (piece.range.count > kPieceElements || file.contains('/')) {
    throw DamagedCheckpoint("its manifest is malformed");
  }
  std::vector<float> numbers(piece.range.count);
  const std::span bytes = std::as_writable_bytes(std::span(numbers));
  try {
    store.read(file, offset, bytes);
  } catch (const std::system_error& error) {
    rethrow_read_error(error);
  }
  if (checksum(bytes) != piece.checksum) {
    throw DamagedCheckpoint("{} fails its checksum at byte {}", file, offset);
  }
  return numbers;
}

/// Calls visit(piece, read), where read() gives the piece's checked numbers.
template <class Visit>
void for_each_piece(const Store& store, const Manifest& manifest, Visit visit) {
  for (const ShardFile& file : manifest.files) {
    size_t offset = 0;
    for (const Piece& piece : file.pieces) {
      visit(piece, [&] { return read_piece(store, file.name, offset, piece); });
      offset += piece.range.count * sizeof(float);
    }
  }
}

}  // namespace

ShardFile finish_shard_file(Store& store, ShardFile file, std::span<const Stretch> stretches) {
  std::vector<Buffer> parts;
  for (const Stretch& stretch : stretches) {
    const Range whole = stretch.range();
    for (size_t index = 0; index < ceil_div(whole.count, kPieceElements); ++index) {
      const Range range = part_of(whole, index, kPieceElements);
      const Array part =
          Array{DType::f32, stretch.numbers}.slice(range.first - whole.first, range.count);
      file.pieces.push_back({stretch.plane, range, checksum(part.buffer.as<std::byte>())});
      parts.push_back(part.buffer);
    }
    if (stretch.plane.index != 0) continue;
    // Such a checkpoint would push the sound ones out.
    if (!std::ranges::all_of(stretch.numbers.as<float>(), [](float x) { return std::isfinite(x); }))
      throw RunError("a parameter is NaN or infinite: training has diverged");
    file.digest += digest_of(stretch);
  }
  store.write(file.name, parts);
  store.sync(file.name);
  for (uint32_t index = 0; index < file.row_files.size(); ++index)
    store.sync(row_file_name(file.name, index));
  return file;
}

const Parameter* find_saved(const Manifest& manifest, const Parameter& parameter) {
  const auto found = std::ranges::find(manifest.parameters, parameter.name, &Parameter::name);
  const bool matches = found != manifest.parameters.end() && found->shape == parameter.shape &&
                       found->segment == parameter.segment;
  return matches ? &*found : nullptr;
}

void load_stretch(const Store& store, const Manifest& manifest, const Layout& layout,
                  const Stretch& stretch) {
  struct Move {
    Range from;
    float* to;
  };
  std::vector<Move> moves;
  size_t missing = 0;
  for (const Parameter& parameter : layout.parameters()) {
    const Range part = overlap(parameter.range(), stretch.range());
    if (parameter.segment != stretch.plane.segment || part.count == 0) continue;
    if (const Parameter* saved = find_saved(manifest, parameter)) {
      moves.push_back({{saved->offset + (part.first - parameter.offset), part.count},
                       &stretch.numbers.as<float>()[part.first - stretch.first]});
      missing += part.count;
    }
  }
  for_each_piece(store, manifest, [&](const Piece& piece, const auto& read) {
    if (piece.plane != stretch.plane) return;
    std::vector<float> numbers;
    for (const auto& [from, to] : moves) {
      const Range part = overlap(from, piece.range);
      if (part.count == 0) continue;
      if (numbers.empty()) numbers = read();
      std::copy_n(&numbers[part.first - piece.range.first], part.count,
                  to + (part.first - from.first));
      missing -= part.count;
    }
  });
  if (missing != 0) throw DamagedCheckpoint("its pieces do not cover the model");
}

void verify(const Store& store, const Manifest& manifest) {
  for_each_piece(store, manifest, [](const Piece&, const auto& read) { read(); });
  const Buffer room = Buffer::reserve(kRowFileBytes);
  for (const ShardFile& file : manifest.files) {
    for (uint32_t index = 0; index < file.row_files.size(); ++index)
      read_rows(store, manifest, file, index, room);
  }
}

}  // namespace troupe
