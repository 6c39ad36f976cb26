#include "runtime/checkpoint/manifest.h"

#include <capnp/message.h>
#include <capnp/serialize.h>

#include <cstring>

#include "runtime/checkpoint/records.h"
#include "runtime/core/checksum.h"

namespace troupe {
namespace {

struct Preamble {
  std::array<char, 12> magic{"troupe-ckpt"};
  uint32_t format = 1;
  uint64_t checksum = 0;  ///< Of the rest of the file, seeded with the format.
};

Segment to_segment(uint8_t number) { return kSegments.at(number); }

/// Sums of these cannot wrap around.
uint64_t to_elements(uint64_t number) {
  if (number >= uint64_t{1} << 56U) throw std::out_of_range("too many elements");
  return number;
}

void write_parameter(const Parameter& parameter, schema::Parameter::Builder out) {
  out.setName(parameter.name);
  out.setShape(kj::arrayPtr(parameter.shape.data(), parameter.shape.size()));
  out.setSegment(parameter.segment);
  out.setOffset(parameter.offset);
}

Parameter read_parameter(schema::Parameter::Reader in) {
  return {.name = to_string(in.getName()),
          .shape = read_list(in.getShape(), [](int64_t extent) { return extent; }),
          .segment = to_segment(in.getSegment()),
          .offset = to_elements(in.getOffset())};
}

const auto write_pair = [](const auto& pair, auto out) {
  out.setName(pair.first);
  out.setValue(pair.second);
};

void write_table(const SavedTable& table, schema::Table::Builder out) {
  out.setName(table.name);
  out.setWidth(table.width);
  out.setStates(table.states);
  out.setOptimizer(table.optimizer);
}

SavedTable read_table(schema::Table::Reader in) {
  return {to_string(in.getName()), in.getWidth(), in.getStates(), to_string(in.getOptimizer())};
}

void write_row_file(const SavedRows& rows, schema::RowFile::Builder out) {
  out.setChecksum(rows.checksum);
  write_list(rows.pieces, out.initPieces(rows.pieces.size()), [](const RowPiece& piece, auto to) {
    to.setTable(piece.table);
    to.setIsWaiting(piece.kind == RecordKind::waiting);
    to.setCount(piece.count);
  });
}

SavedRows read_row_file(schema::RowFile::Reader in) {
  const auto read_piece = [](schema::RowPiece::Reader piece) {
    return RowPiece{piece.getTable(), piece.getIsWaiting() ? RecordKind::waiting : RecordKind::row,
                    piece.getCount()};
  };
  return {read_list(in.getPieces(), read_piece), in.getChecksum()};
}

Manifest read_manifest(schema::Manifest::Reader in) {
  Manifest manifest{Identity(),
                    read_list(in.getParameters(), read_parameter),
                    read_list(in.getFiles(), read_shard_file),
                    in.getLease(),
                    in.getStepLeases(),
                    in.getTrainSeconds(),
                    read_list(in.getSeries(), read_point),
                    read_list(in.getTables(), read_table)};
  if (const auto best = in.getBest(); in.hasBest())
    manifest.best = {to_string(best.getCheckpoint()), best.getLease(), to_string(best.getDigest())};
  manifest.steering = read_steering(in.getSteering());
  for (const auto trait : in.getIdentity()) {
    manifest.identity[to_string(trait.getName())] = to_string(trait.getValue());
  }
  if (manifest.files.empty() || manifest.step_leases == 0) throw std::out_of_range("incomplete");
  manifest.row_counts();  // It throws if rows belong to no table.
  return manifest;
}

}  // namespace

void write_point(const MetricPoint& point, schema::MetricPoint::Builder out) {
  out.setLease(point.lease);
  write_list(point.metrics, out.initMetrics(point.metrics.size()), write_pair);
}

MetricPoint read_point(schema::MetricPoint::Reader in) {
  MetricPoint point{in.getLease()};
  for (const auto metric : in.getMetrics())
    point.metrics[to_string(metric.getName())] = metric.getValue();
  return point;
}

void write_shard_file(const ShardFile& file, schema::ShardFile::Builder out) {
  out.setName(file.name);
  out.setUpdates(file.updates);
  out.setDigest(file.digest);
  out.setOptimizerState(to_data(file.optimizer_state));
  out.setTableOptimizerState(to_data(file.table_optimizer_state));
  write_list(file.row_files, out.initRowFiles(file.row_files.size()), write_row_file);
  write_list(file.pieces, out.initPieces(file.pieces.size()), [](const Piece& piece, auto to) {
    to.setSegment(piece.plane.segment);
    to.setPlane(piece.plane.index);
    to.setFirst(piece.range.first);
    to.setCount(piece.range.count);
    to.setChecksum(piece.checksum);
  });
}

ShardFile read_shard_file(schema::ShardFile::Reader in) {
  const auto read_piece = [](schema::Piece::Reader piece) {
    return Piece{{to_segment(piece.getSegment()), piece.getPlane()},
                 {to_elements(piece.getFirst()), to_elements(piece.getCount())},
                 piece.getChecksum()};
  };
  return {to_string(in.getName()),
          read_list(in.getPieces(), read_piece),
          in.getUpdates(),
          in.getDigest(),
          read_list(in.getRowFiles(), read_row_file),
          to_string(in.getOptimizerState()),
          to_string(in.getTableOptimizerState())};
}

std::map<std::string, uint64_t> Manifest::row_counts() const {
  std::map<std::string, uint64_t> counts;
  for (const ShardFile& file : files) {
    for (const SavedRows& rows : file.row_files) {
      for (const RowPiece& piece : rows.pieces)
        counts[tables.at(piece.table).name] += piece.kind == RecordKind::row ? piece.count : 0;
    }
  }
  return counts;
}

std::string Manifest::digest() const {
  uint64_t sum = 0;
  for (const ShardFile& file : files) sum += file.digest;
  return fmt::format("{:016x}", sum);
}

Buffer encode_manifest(const Manifest& manifest) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<schema::Manifest>();
  write_list(manifest.identity, out.initIdentity(manifest.identity.size()), write_pair);
  write_list(manifest.parameters, out.initParameters(manifest.parameters.size()), write_parameter);
  write_list(manifest.files, out.initFiles(manifest.files.size()), write_shard_file);
  write_list(manifest.series, out.initSeries(manifest.series.size()), write_point);
  write_list(manifest.tables, out.initTables(manifest.tables.size()), write_table);
  if (manifest.best) {
    auto best = out.initBest();
    best.setCheckpoint(manifest.best->checkpoint);
    best.setLease(manifest.best->lease);
    best.setDigest(manifest.best->digest);
  }
  write_steering(manifest.steering, out.initSteering());
  out.setLease(manifest.lease);
  out.setStepLeases(manifest.step_leases);
  out.setTrainSeconds(manifest.train_seconds);

  const auto words = capnp::messageToFlatArray(message);
  const auto body = std::as_bytes(std::span(words.begin(), words.size()));
  Preamble preamble;
  preamble.checksum = checksum(body, preamble.format);
  Buffer bytes = Buffer::allocate(sizeof preamble + body.size());
  std::memcpy(bytes.data(), &preamble, sizeof preamble);
  std::ranges::copy(body, bytes.data() + sizeof preamble);
  return bytes;
}

Manifest decode_manifest(const Buffer& bytes) {
  if (bytes.size() < sizeof(Preamble)) throw DamagedCheckpoint("its manifest is cut off");
  const Preamble& preamble = bytes.as<const Preamble>()[0];
  const Buffer body = bytes.slice(sizeof preamble, bytes.size() - sizeof preamble);
  if (preamble.magic != Preamble().magic ||
      preamble.checksum != checksum(body.as<std::byte>(), preamble.format)) {
    throw DamagedCheckpoint("its manifest fails its checksum");
  }
  if (preamble.format != Preamble().format) {
    throw InputError("the checkpoint has format {}, which needs a later Troupe", preamble.format);
  }
  try {
    const std::span words = body.as<const capnp::word>();
    capnp::ReaderOptions options;
    options.traversalLimitInWords = 2 * words.size();
    capnp::FlatArrayMessageReader message({words.data(), words.size()}, options);
    return read_manifest(message.getRoot<schema::Manifest>());
  } catch (const std::exception&) {
    throw DamagedCheckpoint("its manifest is malformed");
  }
}

void require_same_job(const Identity& checkpoint, const Identity& job) {
  for (const auto& [name, saved] : checkpoint) {
    const std::string now = job.contains(name) ? job.at(name) : "not set";
    if (now == saved) continue;
    throw InputError(
        "cannot resume with another {}: the checkpoint's is `{}`, and the job's is `{}`", name,
        saved, now);
  }
}

}  // namespace troupe
