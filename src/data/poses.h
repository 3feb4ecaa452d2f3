#pragma once

#include <Eigen/Geometry>

#include "data/recording.h"

namespace tvla {

inline PoseMatrix to_pose_matrix(const Eigen::Isometry3d& pose) {
  PoseMatrix matrix{};
  Eigen::Matrix<double, 4, 4, Eigen::RowMajor>::Map(matrix.data()) = pose.matrix();
  return matrix;
}

}  // namespace tvla
