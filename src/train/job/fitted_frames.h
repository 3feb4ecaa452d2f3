#pragma once

#include <mutex>

#include "train/job/corpus.h"

namespace tvla {

/// A corpus's frames as the model sees them. If all of them fit in the cache, each episode is decoded once, on first
/// use; otherwise only the frames asked for are decoded. The values are the same either way. Any thread may read.
class FittedFrames {
 public:
  FittedFrames(const Corpus& corpus, const PolicySpec& spec, double cache_bytes);

  /// `camera` is the policy's. Each frame goes to its own [side, side, 3].
  void read(int episode, int camera, std::span<const int> frames, std::span<const std::span<float>> out) const;
  bool cached() const { return !cache_.empty(); }

 private:
  struct Clip {
    std::once_flag filled;
    std::vector<std::uint8_t> bytes;
  };

  void decode(int episode, int camera, std::span<const int> frames, std::span<const std::span<float>> out) const;
  std::vector<std::uint8_t> decode_whole(int episode, int camera) const;

  const Corpus& corpus_;
  const PolicySpec& spec_;
  std::size_t frame_size_;
  mutable std::vector<Clip> cache_;  // by episode, then camera
};

/// A fitted image's value as a byte; exact for the antialiased resize, which works on bytes.
inline std::uint8_t to_byte(float value) { return static_cast<std::uint8_t>(std::max(0.0F, value * 127.5F + 128)); }

}  // namespace tvla
