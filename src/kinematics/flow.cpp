#include "tvla/kinematics/flow.h"

#include "core/errors.h"

namespace tvla {
namespace {

// The columns, first and past the last, between which a row shows the robot. The loop has no branch, and is vectorised.
std::pair<int, int> robot_span(std::span<const std::int16_t> row) {
  const auto width = static_cast<std::int16_t>(row.size());
  std::int16_t first = width;
  std::int16_t last = -1;
  for (std::int16_t x = 0; x < width; ++x) {
    const bool robot = row[x] != SurfaceImage::kBackground;
    first = std::min<std::int16_t>(first, robot ? x : width);
    last = std::max<std::int16_t>(last, robot ? x : -1);
  }
  return {first, last + 1};
}

}  // namespace

std::vector<PixelFlow> surface_flow(const SurfaceImage& earlier, const SurfaceImage& later,
                                    const FlowTolerance& tolerance) {
  if (earlier.camera != later.camera || earlier.X_CL.size() != later.X_CL.size()) {
    reject("surface_flow: the two images must show the same robot through the same camera");
  }
  const Camera camera = earlier.camera;    // a copy, which the compiler need not read again after each store
  std::vector<Eigen::Isometry3f> motions;  // of each link, in the camera's frame
  motions.reserve(earlier.X_CL.size());
  for (std::size_t link = 0; link < earlier.X_CL.size(); ++link) {
    motions.push_back((later.X_CL[link] * earlier.X_CL[link].inverse()).cast<float>());
  }
  const double slack_per_metre = tolerance.pixels / std::min(std::abs(camera.fx), std::abs(camera.fy));

  std::vector<PixelFlow> flow;
  flow.reserve(earlier.link.size() / 4);
  for (int y = 0; y < camera.height; ++y) {
    const auto [first, end] = robot_span(std::span(earlier.link).subspan(y * camera.width, camera.width));
    for (int x = first; x < end; ++x) {
      const int pixel = y * camera.width + x;
      const std::int16_t link = earlier.link[pixel];
      if (link == SurfaceImage::kBackground) continue;
      const Eigen::Vector3f moved = motions[link].linear() * earlier.point(pixel) + motions[link].translation();
      const std::optional<Eigen::Vector2d> seen = camera.project(moved.cast<double>());
      if (!seen) continue;
      const double column = seen->x() + 0.5;
      const double row = seen->y() + 0.5;
      if (!(column >= 0 && row >= 0 && column < camera.width && row < camera.height)) continue;
      const int nearest = static_cast<int>(row) * camera.width + static_cast<int>(column);
      if (later.link[nearest] != link) continue;
      const double slack = std::max(tolerance.metres, slack_per_metre * later.depth[nearest]);
      if ((later.point(nearest) - moved).squaredNorm() > slack * slack) continue;
      flow.push_back({x, y, static_cast<float>(seen->x() - x), static_cast<float>(seen->y() - y)});
    }
  }
  return flow;
}

}  // namespace tvla
