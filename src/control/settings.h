#pragma once

#include <algorithm>

#include "control/tracker.h"
#include "tvla/controller.h"

namespace tvla {

/// A policy and options that have been checked against each other. Constant, so every thread reads it.
struct ControlSettings {
  /// Rejects what a controller cannot play safely.
  ControlSettings(PolicyInfo policy, ControllerOptions wanted);

  PolicyInfo info;
  ControllerOptions options;
  /// For each value of a start position and of a state. One outside these is not finite, or is in another unit.
  std::vector<Interval> plausible_start;
  std::vector<Interval> plausible_state;

  int width() const { return static_cast<int>(info.actions.size()); }
  double frame_period() const { return 1 / info.fps; }
};

inline bool are_within(std::span<const double> values, std::span<const Interval> ranges) {
  return std::ranges::equal(ranges, values, &Interval::contains);
}

}  // namespace tvla
