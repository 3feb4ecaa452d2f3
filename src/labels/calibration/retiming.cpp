#include "labels/calibration/retiming.h"

#include <opencv2/imgproc.hpp>

#include "labels/pictures.h"

namespace tvla {
namespace {

constexpr std::size_t kNeighbours = 3;
constexpr int kStepsPerNeighbour = 16;
constexpr int kSteps = 24;  // half as far again as the neighbour
constexpr double kClearGain = 0.05;

std::vector<Eigen::VectorXd> ways_to_neighbours(const Footage& footage, const View& view) {
  std::vector<Eigen::VectorXd> ways;
  for (const View& other : footage.views) {
    if (&other != &view) ways.emplace_back(other.q - view.q);
  }
  std::ranges::stable_sort(ways, {}, [](const Eigen::VectorXd& way) { return way.norm(); });
  ways.resize(std::min(ways.size(), kNeighbours));
  return ways;
}

}  // namespace

std::vector<std::string> retime_stills(Footage& footage, const Robot& robot, const Renderer& renderer,
                                       const Pose& X_WC) {
  std::vector<std::string> moved;
  for (View& view : footage.views) {
    cv::Mat mask;
    cv::resize(to_mask(*view.mask), mask, {renderer.camera().width, renderer.camera().height}, 0, 0,
               cv::INTER_NEAREST_EXACT);
    const auto poses = [&](const Eigen::VectorXd& q) { return link_poses(robot, {q.data(), robot.joints.size()}); };
    const auto overlap = [&](const Eigen::VectorXd& q) {
      return intersection_over_union(mask, silhouette(renderer.render(poses(q), X_WC)));
    };
    Eigen::VectorXd best = view.q;
    double to_beat = overlap(best) + kClearGain;
    for (const Eigen::VectorXd& way : ways_to_neighbours(footage, view)) {
      for (int step = 1; step <= kSteps; ++step) {
        const Eigen::VectorXd q = view.q + way * step / kStepsPerNeighbour;
        if (const double found = overlap(q); found > to_beat) std::tie(best, to_beat) = std::pair(q, found);
      }
    }
    view.X_WL = poses(best);
    if (best != view.q) moved.push_back(view.name);
  }
  return moved;
}

}  // namespace tvla
