#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

struct ZSTD_DCtx_s;

namespace tvla {

/// Decodes zstd data piece by piece, so that a stream of gigabytes needs only its window in memory.
class ZstdStream {
 public:
  /// The caller keeps `compressed` alive; `source` names it in errors.
  ZstdStream(std::span<const std::byte> compressed, std::string source);

  /// Fills as much of `out` as the stream still holds, and returns how much that was.
  std::size_t read_some(std::span<std::byte> out);
  /// Rejects a stream that ends before `out` is full.
  void read(std::span<std::byte> out);
  void skip(std::size_t count);
  /// Rejects a stream that holds more than has been read.
  void finish();

  /// Decoded bytes so far.
  std::size_t position() const { return position_; }
  /// The part of the input that is no longer needed.
  std::span<const std::byte> consumed() const { return compressed_.first(consumed_); }

 private:
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  std::span<const std::byte> compressed_;
  std::string source_;
  std::size_t consumed_ = 0;
  std::size_t position_ = 0;
  bool inside_frame_ = true;
};

}  // namespace tvla
