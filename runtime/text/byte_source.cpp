#include "runtime/text/byte_source.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"

namespace troupe {

ByteSource::ByteSource(const std::filesystem::path& file)
    : file_(std::fopen(file.c_str(), "rbe"), std::fclose), input_(size_t{1} << 16U) {
  if (!file_) throw InputError("cannot open it: {}", std::strerror(errno));
  refill_input();
  if (!is_at_gzip_member()) return;
  constexpr int kGzipWindowBits = 16 + MAX_WBITS;
  inflater_ = std::shared_ptr<z_stream>(new z_stream{}, [](z_stream* stream) {
    inflateEnd(stream);
    delete stream;
  });
  if (inflateInit2(inflater_.get(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
}

size_t ByteSource::read(std::span<std::byte> bytes) {
  if (is_packed()) return inflate_into(bytes);
  const size_t buffered_count = std::min(bytes.size(), pending_.size());
  std::copy_n(pending_.begin(), buffered_count, bytes.begin());
  pending_ = pending_.subspan(buffered_count);
  return buffered_count + read_file(bytes.subspan(buffered_count));
}

size_t ByteSource::read_file(std::span<std::byte> bytes) {
  if (bytes.empty()) return 0;
  const size_t count = std::fread(bytes.data(), 1, bytes.size(), file_.get());
  if (std::ferror(file_.get()) != 0) throw InputError("cannot read it: {}", std::strerror(errno));
  read_byte_count_ += count;
  return count;
}

bool ByteSource::refill_input() {
  // Two bytes identify a member.
  if (const size_t kept_count = pending_.size(); kept_count < 2) {
    if (kept_count == 1) input_[0] = pending_[0];
    const size_t count = read_file(std::span(input_).subspan(kept_count));
    pending_ = std::span(input_).first(kept_count + count);
  }
  return !pending_.empty();
}

bool ByteSource::is_at_gzip_member() const {
  return pending_.size() >= 2 && pending_[0] == std::byte{0x1f} && pending_[1] == std::byte{0x8b};
}

bool ByteSource::start_next_member() {
  // Tape and block devices pad a file with zeros.
  while (refill_input() && pending_[0] == std::byte{0}) pending_ = pending_.subspan(1);
  if (pending_.empty()) return false;
  if (!is_at_gzip_member()) {
    throw InputError(
        "it has trailing data after its gzip stream, from byte {} on; compress that "
        "data too, or move it to a file of its own",
        stored_offset());
  }
  inflateReset(inflater_.get());
  is_inside_member_ = true;
  return true;
}

size_t ByteSource::inflate_into(std::span<std::byte> bytes) {
  constexpr size_t kMaxCallBytes = size_t{1} << 30U;  // zlib counts in 32 bits.
  z_stream& stream = *inflater_;
  size_t count = 0;
  while (count < bytes.size() && (is_inside_member_ || start_next_member())) {
    refill_input();
    const size_t capacity = std::min(bytes.size() - count, kMaxCallBytes);
    stream.next_in = reinterpret_cast<Bytef*>(pending_.data());
    stream.avail_in = pending_.size();
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[count]);
    stream.avail_out = capacity;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw InputError("it is cut off: the gzip stream has no end");
    if (status != Z_OK && status != Z_STREAM_END) throw InputError("its gzip stream is damaged");
    pending_ = pending_.last(stream.avail_in);
    count += capacity - stream.avail_out;
    is_inside_member_ = status != Z_STREAM_END;
  }
  return count;
}

}  // namespace troupe
