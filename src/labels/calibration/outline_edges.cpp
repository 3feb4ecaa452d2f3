#include "labels/calibration/outline_edges.h"

namespace tvla {
namespace {

constexpr int kRadius = 2;  // px, of the neighbourhood that gives a normal, and of an edge's two sides

bool on_outline(const SurfaceImage& image, int pixel) {
  const int width = image.camera.width;
  return image.shows_robot(pixel) && !(image.shows_robot(pixel - 1) && image.shows_robot(pixel + 1) &&
                                       image.shows_robot(pixel - width) && image.shows_robot(pixel + width));
}

Eigen::Vector2d outward(const SurfaceImage& image, int pixel) {
  Eigen::Vector2d sum = Eigen::Vector2d::Zero();
  for (int dy = -kRadius; dy <= kRadius; ++dy) {
    for (int dx = -kRadius; dx <= kRadius; ++dx) {
      if (!image.shows_robot(pixel + dy * image.camera.width + dx))
        sum += Eigen::Vector2d(dx, dy) / (1 + dx * dx + dy * dy);
    }
  }
  return sum.normalized();
}

// Where the votes along a line step from the robot to the background, from the line's middle. Near steps are preferred.
std::optional<double> find_step(std::span<const float> votes) {
  constexpr double kWeakest = 0.3;
  const auto middle = static_cast<int>(votes.size() / 2);
  std::optional<double> best;
  double best_merit = 0;
  for (int inside = kRadius - 1; inside + kRadius < std::ssize(votes); ++inside) {
    if (!(votes[inside] > 0 && votes[inside + 1] < 0)) continue;
    const double strength =
        std::min(votes[inside] + votes[inside - 1], -votes[inside + 1] - votes[inside + 2]) / kRadius;
    const double position = inside - middle + votes[inside] / (votes[inside] - votes[inside + 1]);
    const double merit = strength * (1 - 0.7 * std::abs(position) / middle);
    if (strength < kWeakest || merit <= best_merit) continue;
    best_merit = merit;
    best = position;
  }
  return best;
}

}  // namespace

OutlineEdges find_edges(const Evidence& evidence, std::span<const SurfaceImage> rendered, int reach) {
  OutlineEdges edges;
  std::vector<float> votes(2 * (reach + kRadius) + 1);
  const auto seek = [&](int view, int x, int y) {
    const SurfaceImage& image = rendered[view];
    const int width = image.camera.width;
    const Eigen::Vector2d normal = outward(image, y * width + x);
    for (int i = 0; i < std::ssize(votes); ++i) {
      const Eigen::Array2i at =
          ((Eigen::Vector2d(x, y) + (i - reach - kRadius) * normal).array() + 1.5).cast<int>() - 1;
      const bool in_image = at.minCoeff() >= 0 && at.x() < width && at.y() < image.camera.height;
      votes[i] = in_image ? evidence.vote(rendered, view, at.y() * width + at.x()) : 0;
    }
    if (votes[reach] != 0 && votes[reach + 2 * kRadius] != 0) ++edges.sought;
    // The outline's pixels lie, on average, this far inside the true outline.
    const double inset = normal.cwiseAbs().maxCoeff() / 2;
    if (const auto step = find_step(votes))
      edges.found.push_back({image.point(y * width + x).cast<double>(), normal, *step - inset});
  };
  for (int view = 0; view < std::ssize(rendered); ++view) {
    const Camera& camera = rendered[view].camera;
    for (int y = kRadius; y < camera.height - kRadius; ++y) {
      for (int x = kRadius; x < camera.width - kRadius; ++x) {
        if (on_outline(rendered[view], y * camera.width + x)) seek(view, x, y);
      }
    }
  }
  return edges;
}

}  // namespace tvla
