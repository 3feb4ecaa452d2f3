#pragma once

#include <vector>

#include "tvla/kinematics/mesh.h"

namespace tvla {

/// Neighbouring triangles, laid out so that one ray is tested against all of them at once.
struct alignas(64) TriangleCluster {
  static constexpr int kSize = 16;

  float coordinates[3][3][kSize];  ///< [corner][axis][triangle]; a short cluster repeats its last triangle
};

std::vector<TriangleCluster> cluster_triangles(const Mesh& mesh);

}  // namespace tvla
