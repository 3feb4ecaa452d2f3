#pragma once

#include <vector>

#include "tvla/kinematics/mesh.h"

namespace tvla {

/// Neighbouring triangles, laid out so that one ray is tested against all of them at once.
struct alignas(64) TriangleCluster {
  static constexpr int kSize = 16;

  float coordinates[3][3][kSize];  ///< [corner][axis][triangle]; a short cluster repeats its last triangle
};

/// A mesh as clusters, with an order to draw them in from any side, so that most hidden ones come after what hides
/// them.
class ClusteredMesh {
 public:
  explicit ClusteredMesh(const Mesh& mesh);

  const TriangleCluster& operator[](int index) const { return clusters_[index]; }
  const Eigen::Vector3d& centre() const { return centre_; }
  /// `eye` is in the mesh's frame.
  std::span<const int> near_to_far(const Eigen::Vector3d& eye) const;

 private:
  std::vector<TriangleCluster> clusters_;
  Eigen::Vector3d centre_ = Eigen::Vector3d::Zero();
  std::array<std::vector<int>, 8> orders_;  // by the octant of the eye
};

}  // namespace tvla
