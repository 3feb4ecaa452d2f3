#include "sim/expert.h"

#include <algorithm>
#include <cmath>

namespace tvla::sim {
namespace {

constexpr double kShoulderHeight = 0.14;
constexpr double kUpperArm = 0.26;
constexpr double kForearm = 0.28;

constexpr double kStride = 0.04;  // over the table, in one frame
constexpr double kSlope = 0.55;
constexpr double kTravelHeight = 0.12;

}  // namespace

double distance_on_table(const Point& a_W, const Point& b_W) { return (a_W - b_W).head<2>().norm(); }

Joints joints_reaching(const Point& tip_W) {
  const double out = tip_W.head<2>().norm();
  const double up = tip_W.z() - kShoulderHeight;
  const double cosine =
      (out * out + up * up - kUpperArm * kUpperArm - kForearm * kForearm) / (2 * kUpperArm * kForearm);
  const double elbow = std::acos(std::clamp(cosine, -1.0, 1.0));
  const double shoulder =
      std::atan2(out, up) - std::atan2(kForearm * std::sin(elbow), kUpperArm + kForearm * std::cos(elbow));
  return {std::atan2(tip_W.y(), tip_W.x()), shoulder, elbow};
}

Joints next_targets(const Point& tip_W, const Aim& aim) {
  const double left = distance_on_table(tip_W, aim.goal_W);
  Point next_W = left <= kStride ? aim.goal_W : Point(tip_W + (aim.goal_W - tip_W) * kStride / left);
  // The arc is the same in both directions, so one picture does not tell which way the tip is going.
  const auto height_near = [&](const Point& end_W) { return end_W.z() + kSlope * distance_on_table(next_W, end_W); };
  next_W.z() = std::min({kTravelHeight, height_near(aim.goal_W), height_near(aim.origin_W)});
  return joints_reaching(next_W);
}

}  // namespace tvla::sim
