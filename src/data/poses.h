#pragma once

#include <Eigen/Geometry>

#include <numbers>

#include "data/recording.h"

namespace tvla {

/// The pose of a camera's optical frame, from that of its OpenGL frame, in which y is up and z is backward.
inline Eigen::Isometry3d from_opengl_axes(const Eigen::Isometry3d& pose) {
  return pose * Eigen::AngleAxisd(std::numbers::pi, Eigen::Vector3d::UnitX());
}

inline PoseMatrix to_pose_matrix(const Eigen::Isometry3d& pose) {
  PoseMatrix matrix{};
  Eigen::Matrix<double, 4, 4, Eigen::RowMajor>::Map(matrix.data()) = pose.matrix();
  return matrix;
}

}  // namespace tvla
