#pragma once

#include "labels/calibration/evidence.h"

namespace tvla {

/// A point of the rendered outline, and the edge that the footage shows near it.
struct OutlineEdge {
  Eigen::Vector3d p_C;
  Eigen::Vector2d normal;  ///< In the image, out of the robot.
  double offset = 0;       ///< px along `normal`, from the outline to the edge
};

struct OutlineEdges {
  std::vector<OutlineEdge> found;
  int sought = 0;  ///< Outline points that the footage has something to say about.
};

OutlineEdges find_edges(const Evidence& evidence, std::span<const SurfaceImage> rendered, int reach);

}  // namespace tvla
