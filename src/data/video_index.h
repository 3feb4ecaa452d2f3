#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/files.h"
#include "data/turn.h"

struct AVCodecParameters;

namespace tvla {

/// Where each frame of a video file lies and when it is shown. With this, frames are read straight from their
/// offsets, so no file or demuxer stays open and one decoder serves every video of a dataset.
struct VideoIndex {
  struct Packet {
    std::int64_t offset = 0;  ///< In the file.
    std::int64_t time = 0;    ///< When it is shown, in ticks.
    int size = 0;
    bool is_key = false;
  };

  /// Of an MP4 file, reads only the header. Rejects a file that is not video or is cut short.
  explicit VideoIndex(fs::path file);

  int frame_count() const { return static_cast<int>(shown.size()); }
  double seconds_at(int frame) const { return static_cast<double>(packets[shown[frame]].time) * tick; }
  /// There must be a frame. A right `guess` saves the search.
  int nearest_frame(double seconds, int guess) const;
  /// The packet from which decoding must start to give `frame`.
  int key_packet(int frame) const;
  std::size_t cost() const { return 1024 + packets.size() * (sizeof(Packet) + sizeof(int)); }

  fs::path path;
  std::shared_ptr<const AVCodecParameters> codec;
  Turn turn;
  ImageSize declared_size;      ///< Turned. The header of some codecs declares 0 x 0, and any may be wrong.
  double tick = 0;              ///< Seconds.
  std::vector<Packet> packets;  ///< In decoding order.
  std::vector<int> shown;       ///< The packet of each frame.
};

}  // namespace tvla
