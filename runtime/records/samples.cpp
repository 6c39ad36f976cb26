#include "runtime/records/samples.h"

namespace troupe {

Samples::Samples(Schema schema, std::span<const uint32_t> words, std::span<const IdIndex> bags)
    : schema_(std::move(schema)), words_(words), bags_(bags) {
  for (const Column& column : schema_) {
    offsets_.push_back(stride_);
    stride_ += column.words();
  }
  size_ = words.size() / stride_;
}

void Samples::forget() const {
  if (words_.size_bytes() + bags_.size_bytes() <= kWindowBytes) return;
  forget_pages(std::as_bytes(words_));
  forget_pages(std::as_bytes(bags_));
}

}  // namespace troupe
