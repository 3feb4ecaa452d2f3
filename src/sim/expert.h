#pragma once

#include "sim/world.h"

namespace tvla::sim {

inline constexpr double kPressHeight = 0.035;  ///< Of the tip's centre, on a pad or in the ball's way.

/// Where the scripted expert is taking the tip.
struct Aim {
  Point goal_W;
  Point origin_W;  ///< The tip rises as it leaves here, and sinks as it nears the goal.
};

double distance_on_table(const Point& a_W, const Point& b_W);

/// Inverse kinematics of assets/arm.urdf, elbow up.
Joints joints_reaching(const Point& tip_W);

/// One frame's move from wherever the tip is, so that the expert also shows how to recover from a push.
Joints next_targets(const Point& tip_W, const Aim& aim);

}  // namespace tvla::sim
