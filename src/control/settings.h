#pragma once

#include "tvla/controller.h"

namespace tvla {

/// A policy and options that have been checked against each other. Constant, so every thread reads it.
struct ControlSettings {
  /// Rejects what a controller cannot play safely.
  ControlSettings(PolicyInfo policy, ControllerOptions wanted);

  PolicyInfo info;
  ControllerOptions options;

  int width() const { return static_cast<int>(info.actions.size()); }
  double frame_period() const { return 1 / info.fps; }
};

/// Whether a dimension has rate limits. Only a gripper may lack them.
inline bool is_smoothed(const JointLimits& limits) {
  return limits.velocity != 0 || limits.acceleration != 0 || limits.jerk != 0;
}

}  // namespace tvla
