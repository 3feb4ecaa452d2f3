#pragma once

#include <span>

#include "kinematics/clusters.h"
#include "kinematics/sample_grid.h"
#include "tvla/kinematics/renderer.h"

namespace tvla {

/// Draws one link into `image`, at the pose `image.X_CL[link]`, wherever it is nearer than what is there.
void draw_link(std::span<const TriangleCluster> clusters, int link, const SampleGrid& grid, SurfaceImage& image);

}  // namespace tvla
