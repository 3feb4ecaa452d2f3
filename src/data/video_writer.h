#pragma once

#include <memory>
#include <string>

#include "core/files.h"
#include "core/image.h"
#include "core/image_geometry.h"

namespace tvla {

struct VideoEncoding {
  std::string encoder;  ///< FFmpeg's name for it.
  std::string options;  ///< "key=value:key=value", as FFmpeg names them.
};

/// Writes a yuv420p MP4 file at a constant rate.
class VideoWriter {
 public:
  VideoWriter(const fs::path& path, ImageSize size, double fps, const VideoEncoding& encoding);
  ~VideoWriter();

  void add(const Image& frame);
  /// Leaves the time of one frame empty, as a camera that drops one does.
  void skip();
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tvla
