#include "kinematics/clusters.h"

#include <algorithm>

namespace tvla {
namespace {

using Bounds = Eigen::Array<float, 6, 1>;

struct Triangle {
  std::array<std::uint32_t, 3> corners;
  // Both corners of its box. Splitting on these, not on the centre, parts the long slivers of CAD meshes from their
  // small neighbours.
  Bounds bounds;
};

TriangleCluster pack(std::span<const Triangle> triangles, const Mesh& mesh) {
  TriangleCluster cluster{};
  for (std::size_t lane = 0; lane < TriangleCluster::kSize; ++lane) {
    const Triangle& triangle = triangles[std::min(lane, triangles.size() - 1)];
    for (int corner = 0; corner < 3; ++corner) {
      for (int axis = 0; axis < 3; ++axis) {
        cluster.coordinates[corner][axis][lane] = mesh.vertices[triangle.corners[corner]][axis];
      }
    }
  }
  return cluster;
}

void split(std::span<Triangle> triangles, const Mesh& mesh, std::vector<TriangleCluster>& clusters) {
  if (triangles.size() <= TriangleCluster::kSize) return clusters.push_back(pack(triangles, mesh));
  Bounds low = triangles[0].bounds;
  Bounds high = low;
  for (const Triangle& triangle : triangles) {
    low = low.min(triangle.bounds);
    high = high.max(triangle.bounds);
  }
  int widest = 0;
  (high - low).maxCoeff(&widest);
  const std::size_t half =
      (triangles.size() + 2 * TriangleCluster::kSize - 1) / (2 * TriangleCluster::kSize) * TriangleCluster::kSize;
  std::ranges::nth_element(triangles, triangles.begin() + half, {},
                           [&](const Triangle& t) { return t.bounds[widest]; });
  split(triangles.first(half), mesh, clusters);
  split(triangles.subspan(half), mesh, clusters);
}

}  // namespace

std::vector<TriangleCluster> cluster_triangles(const Mesh& mesh) {
  std::vector<Triangle> triangles;
  triangles.reserve(mesh.triangles.size());
  for (const auto& corners : mesh.triangles) {
    Eigen::AlignedBox3f box;
    for (const std::uint32_t corner : corners) box.extend(mesh.vertices[corner]);
    Triangle& triangle = triangles.emplace_back(corners);
    triangle.bounds << box.min().array(), box.max().array();
  }
  std::vector<TriangleCluster> clusters;
  if (!triangles.empty()) split(triangles, mesh, clusters);
  return clusters;
}

}  // namespace tvla
