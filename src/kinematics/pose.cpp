#include "tvla/kinematics/pose.h"

#include "core/errors.h"

namespace tvla {

Pose to_optical(const Pose& pose, CameraAxes axes) {
  Eigen::Matrix3d turn = Eigen::Matrix3d::Identity();
  if (axes == CameraAxes::opengl) turn.diagonal() << 1, -1, -1;
  if (axes == CameraAxes::ros_body) turn << 0, 0, 1, -1, 0, 0, 0, -1, 0;
  return pose * Pose(turn);
}

Eigen::Matrix3d rotation_from_rpy(const Eigen::Vector3d& rpy) {
  return (Eigen::AngleAxisd(rpy.z(), Eigen::Vector3d::UnitZ()) * Eigen::AngleAxisd(rpy.y(), Eigen::Vector3d::UnitY()) *
          Eigen::AngleAxisd(rpy.x(), Eigen::Vector3d::UnitX()))
      .toRotationMatrix();
}

Pose checked_pose(const Eigen::Matrix3d& rotation, const Eigen::Vector3d& position, const std::string& source) {
  constexpr double kRounding = 0.03;  // of numbers typed to two decimals
  const double distortion = (rotation.transpose() * rotation - Eigen::Matrix3d::Identity()).cwiseAbs().maxCoeff();
  if (!rotation.allFinite() || !position.allFinite()) reject("{}: the pose holds a NaN or an infinity", source);
  if (distortion > kRounding) reject("{}: the pose's rotation is not of unit length, or not orthogonal", source);
  if (rotation.determinant() < 0) {
    reject("{}: the pose's rotation is a mirroring; give a true rotation, and the mirroring as `camera.flip`", source);
  }
  return Eigen::Translation3d(position) * Eigen::Quaterniond(rotation).normalized();
}

Pose checked_pose(const Eigen::Quaterniond& rotation, const Eigen::Vector3d& position, const std::string& source) {
  return checked_pose(Eigen::Matrix3d(rotation.normalized().toRotationMatrix() * rotation.norm()), position, source);
}

Pose pose_from_matrix(std::span<const double> rows, const std::string& source) {
  if (rows.size() != 12 && rows.size() != 16)
    reject("{}: a pose matrix has 12 or 16 numbers, not {}", source, rows.size());
  if (rows.size() == 16 && !Eigen::Vector4d(rows.data() + 12).isApprox(Eigen::Vector4d::UnitW(), 1e-6)) {
    reject("{}: the pose matrix does not end in the row 0 0 0 1; transpose it if it is stored by columns", source);
  }
  const Eigen::Matrix<double, 3, 4, Eigen::RowMajor> matrix(rows.data());
  return checked_pose(matrix.leftCols<3>(), matrix.col(3), source);
}

}  // namespace tvla
