#include "interop/zstd_stream.h"

#include <zstd.h>

#include <algorithm>
#include <array>

#include "core/errors.h"

namespace tvla {

ZstdStream::ZstdStream(std::span<const std::byte> compressed, std::string source)
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), compressed_(compressed), source_(std::move(source)) {}

std::size_t ZstdStream::read_some(std::span<std::byte> out) {
  ZSTD_inBuffer input{compressed_.data(), compressed_.size(), consumed_};
  ZSTD_outBuffer output{out.data(), out.size(), 0};
  while (output.pos < output.size && (inside_frame_ || input.pos < input.size)) {
    const std::size_t before = input.pos + output.pos;
    const std::size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(status)) {
      reject("{} is damaged ({}); download or copy it again", source_, ZSTD_getErrorName(status));
    }
    inside_frame_ = status != 0;
    if (input.pos + output.pos == before) reject("{} is cut short; download or copy it again", source_);
  }
  consumed_ = input.pos;
  position_ += output.pos;
  return output.pos;
}

void ZstdStream::read(std::span<std::byte> out) {
  if (read_some(out) != out.size()) reject("{} holds fewer values than its shape says", source_);
}

void ZstdStream::skip(std::size_t count) {
  std::array<std::byte, 16384> discarded;
  while (count > 0) {
    const std::size_t step = std::min(count, discarded.size());
    read(std::span(discarded).first(step));
    count -= step;
  }
}

void ZstdStream::finish() {
  std::byte extra{};
  if (read_some({&extra, 1}) != 0) reject("{} holds more values than its shape says", source_);
}

}  // namespace tvla
