#include "tests/fuzz/decoders.h"

#include <cstring>
#include <fstream>

#include "runtime/checkpoint/row_files.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/core/checksum.h"
#include "runtime/net/codec.h"
#include "runtime/store/local_store.h"

namespace troupe::testing {

void write_sample_messages(const std::filesystem::path& folder) {
  const ShardFile file{"file", {Piece{}}, 1, 2, {SavedRows{{RowPiece{}}}}};
  for (const Body& body : std::initializer_list<Body>{
           End{}, Failure{"cause"}, WorkerStatus{1, 2, "cpu", {Outcome{}}, {Span{}}},
           WorkerOrders{1, {"shard"}, {Lease{}}}, ShardStatus{.damage = "torn", .file = file},
           ShardOrders{"checkpoint"}, Pull{1}, Push{1}, Reply{1}}) {
    const Packet packet = encode("node", 1, body);
    std::ofstream(folder / std::to_string(body.index()))
        .write(reinterpret_cast<const char*>(packet.header.data()),
               packet.header.size() * sizeof(uint64_t));
  }
}

void decode_as_message(std::span<const std::byte> bytes) {
  // The bytes past the last whole word choose the frames.
  Packet packet;
  for (const std::byte size : bytes.last(bytes.size() % sizeof(uint64_t)))
    packet.frames.push_back(Buffer::allocate(static_cast<size_t>(size)));
  packet.header.resize(bytes.size() / sizeof(uint64_t));
  std::copy_n(bytes.data(), packet.header.size() * sizeof(uint64_t),
              reinterpret_cast<std::byte*>(packet.header.data()));
  if (const auto message = decode(packet))
    encode(message->from, message->generation, message->body);
}

void decode_as_manifest(std::span<const std::byte> bytes) try {
  constexpr size_t kChecksumAt = 16;
  constexpr size_t kBodyAt = 24;
  static const Buffer sound = encode_manifest({});
  if (bytes.size() < kBodyAt) return;
  const Buffer file = Buffer::copy_of(bytes);
  const uint64_t sum = checksum(bytes.subspan(kBodyAt), 1);
  std::memcpy(file.data(), sound.data(), kChecksumAt);
  std::memcpy(file.data() + kChecksumAt, &sum, sizeof sum);
  const Manifest manifest = decode_manifest(file);
  manifest.row_counts();

  // These are the files and the model of the sample run, whose manifests the fuzzer starts from.
  static const auto store =
      open_local_store(TROUPE_SOURCE_DIR "/tests/apps/format-1-tables/checkpoints");
  Layout layout;
  layout.add({"dense1.weight", {8, 4}});
  load_stretch(*store, manifest, layout,
               {{kWeights}, 0, Buffer::allocate(layout.bytes(kWeights, DType::f32))});
  RowStore rows({{"user", 4}, {"item", 4}}, {}, 0, ~size_t{0});
  load_rows(*store, manifest, 0, 1, rows);
} catch (const InputError&) {
  return;
}

}  // namespace troupe::testing
