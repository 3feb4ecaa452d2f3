#pragma once

#include <optional>
#include <span>

#include "tvla/kinematics/robot.h"

namespace tvla::test {

struct BoxHit {
  int link = 0;
  double range = 0;
  Eigen::Vector3d p_L;
};

/// Ray tracing in closed form for a robot of boxes, which shares nothing with the rasteriser.
class BoxTracer {
 public:
  BoxTracer(const Robot& robot, std::span<const Pose> X_WL, const Pose& X_WC) {
    for (int link = 0; link < std::ssize(X_WL); ++link) {
      for (const LinkShape& shape : robot.links[link].shapes) {
        boxes_.push_back({link, shape.placement, shape.placement.inverse() * (X_WL[link].inverse() * X_WC)});
      }
    }
  }

  /// `ray` is in the camera's frame.
  std::optional<BoxHit> trace(const Eigen::Vector3d& ray) const {
    std::optional<BoxHit> nearest;
    for (const Box& box : boxes_) {
      const Eigen::Array3d origin = box.cube_from_camera.translation();
      const Eigen::Array3d direction = box.cube_from_camera.linear() * ray;
      const Eigen::Array3d one_side = (-0.5 - origin) / direction;
      const Eigen::Array3d other_side = (0.5 - origin) / direction;
      const double enters = one_side.min(other_side).maxCoeff();
      const double leaves = one_side.max(other_side).minCoeff();
      const double range = enters * ray.z() > 0.01 ? enters : leaves;
      if (enters > leaves || range * ray.z() <= 0.01 || (nearest && nearest->range < range)) continue;
      nearest = {box.link, range, box.link_from_cube * (origin + range * direction).matrix().eval()};
    }
    return nearest;
  }

 private:
  struct Box {
    int link;
    Eigen::Affine3d link_from_cube;
    Eigen::Affine3d cube_from_camera;
  };
  std::vector<Box> boxes_;
};

}  // namespace tvla::test
