#pragma once

#include <limits>

namespace tvla {

/// What the commands of one action dimension may do, in that dimension's unit (rad or m) and seconds.
/// A joint needs all three rates. A gripper with none is sent each action as it is, within `lower` and `upper`.
struct JointLimits {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  double velocity = 0;
  double acceleration = 0;
  double jerk = 0;
};

}  // namespace tvla
