#pragma once

#include <functional>
#include <opencv2/core/mat.hpp>

#include "labels/scene.h"

namespace tvla {

/// How far the rendered motion is the motion in the video. Counts are of robot pixels that move in either.
struct Agreement {
  double agreeing = 0;
  double compared = 0;
  double in_view = 0;  ///< Robot pixels, moving or not.
  double depths = 0;   ///< Summed over those.

  double share() const { return compared == 0 ? 0 : agreeing / compared; }
  double distance() const { return in_view == 0 ? 0 : depths / in_view; }
};

/// The optical flow of a sample of a recording, to hold rendered motion against.
class VideoMotion {
 public:
  /// Rewrites a scene as it would be if one of the job's settings were different.
  using Change = std::function<void(EpisodeScene&)>;

  VideoMotion(const RecordedScene& scene, RobotSurface surface, int pairs, int threads);

  int pair_count() const;
  /// Whether anything at all moves in most of the pairs.
  bool shows_motion() const;
  Agreement agreement(const Change& change) const;

 private:
  struct Pair {
    int frame = 0;  // the earlier
    cv::Mat flow;
    double moving = 0;  // the share of the picture
  };
  struct Clip {
    EpisodeScene scene;
    std::vector<Pair> pairs;
  };

  Agreement compare(const EpisodeScene& scene, const Renderer& renderer, const Pair& pair) const;

  RobotSurface surface_;
  int gap_;
  int threads_;
  std::vector<Clip> clips_;
};

}  // namespace tvla
