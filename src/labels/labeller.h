#pragma once

#include <functional>

#include "labels/label_file.h"
#include "labels/scene.h"

namespace tvla {

/// One rendered frame, and the flow that ends in it: per interval, and empty before the episode is that old.
struct LabelledFrame {
  SurfaceImage image;
  std::vector<std::vector<PixelFlow>> flow;
};

/// Renders each frame once. The result does not depend on `threads`. `on_frame` is called in frame order.
EpisodeLabels label_episode(const EpisodeScene& scene, const RobotSurface& surface, const LabelRules& rules,
                            int threads, const std::function<void(const LabelledFrame&)>& on_frame);

}  // namespace tvla
