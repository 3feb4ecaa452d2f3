#pragma once

#include "control/frame_store.h"

namespace tvla {

/// Frames, and the tick nearest to their capture.
struct Snapshot {
  FrameSet frames;
  TickRecord tick;

  /// Its images are views of this snapshot's.
  Observation observation(const PolicyInfo& info) const {
    Observation result{.time = frames.time, .state = tick.state};
    for (std::size_t i = 0; i < frames.images.size(); ++i) {
      if (frames.images[i]) result.images.push_back({info.cameras[i].name, frames.images[i]->view()});
    }
    return result;
  }
};

}  // namespace tvla
