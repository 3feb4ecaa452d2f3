#pragma once

#include "runtime/engine.h"

namespace tvla {

/// One observation as the model takes it.
struct Frame {
  double time = 0;  ///< s
  Moment moment;
  Tensors
      pixels;  ///< Of each camera, [1, size, size, 3] on the engine's device; undefined where `moment` has no image.
  /// Of each camera, [1, patches, width], once they have been computed. Only whoever is computing touches them.
  Tensors tokens;
};

/// Checks an observation and fits it to the policy. Its images are numbered from `first_image`, by camera.
/// A frame that is `only_history` keeps no more than the history method will look at, and need not have more.
Frame make_frame(const Engine& engine, const Observation& observation, const std::string& instruction,
                 ImageId first_image, bool only_history);

/// Rejects an observation whose cameras are plainly swapped, unless the policy says not to.
void require_unswapped(const PolicySpec& spec, const Observation& observation);

}  // namespace tvla
