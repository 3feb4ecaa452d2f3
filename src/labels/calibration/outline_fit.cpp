#include "labels/calibration/outline_fit.h"

#include <Eigen/Dense>

#include "labels/calibration/outline_edges.h"

namespace tvla {
namespace {

// A step turns the robot about its centre and shifts it, both in the camera's frame; changes the logarithm of the
// zoom; and widens the outline, which takes up the blur or the margin that the evidence has all round.
enum Unknown { turn = 0, shift = 3, log_zoom = 6, widening = 7, unknowns = 8 };
using Step = Eigen::Matrix<double, unknowns, 1>;
using Normal = Eigen::Matrix<double, unknowns, unknowns>;

constexpr std::size_t kFewestEdges = 20;

struct LinearProblem {
  Eigen::Vector3d centre = Eigen::Vector3d::Zero();
  Normal information = Normal::Zero();  // of the offsets along the normals
  Normal movement = Normal::Zero();     // of the outline's points in any direction, for damping
  Step gradient = Step::Zero();
  double median_offset = 0;
};

Eigen::Matrix<double, 2, unknowns> pixel_slopes(const Camera& camera, const Eigen::Vector3d& p_C,
                                                const Eigen::Vector3d& centre) {
  constexpr double kStep = 1e-6;
  const Eigen::Vector2d pixel = *camera.project(p_C);
  Eigen::Matrix<double, 2, unknowns> slopes = Eigen::Matrix<double, 2, unknowns>::Zero();
  for (int axis = 0; axis < 3; ++axis) {
    slopes.col(shift + axis) = (*camera.project(p_C + kStep * Eigen::Vector3d::Unit(axis)) - pixel) / kStep;
  }
  for (int axis = 0; axis < 3; ++axis) {
    slopes.col(turn + axis) = slopes.middleCols<3>(shift) * Eigen::Vector3d::Unit(axis).cross(p_C - centre);
  }
  slopes.col(log_zoom) = pixel - Eigen::Vector2d(camera.cx, camera.cy);
  return slopes;
}

// The means over the edges, with Cauchy weights, so that shadows and carried objects pull little.
LinearProblem linearise(std::span<const OutlineEdge> edges, const Camera& camera, double widened, bool free_zoom) {
  LinearProblem problem;
  std::vector<double> sizes;
  for (const OutlineEdge& edge : edges) {
    problem.centre += edge.p_C / static_cast<double>(edges.size());
    sizes.push_back(std::abs(edge.offset - widened));
  }
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  problem.median_offset = sizes[sizes.size() / 2];
  const double scale = std::max(0.7, 2 * problem.median_offset);
  for (const OutlineEdge& edge : edges) {
    const double offset = edge.offset - widened;
    const double weight = 1 / (1 + offset * offset / (scale * scale)) / static_cast<double>(edges.size());
    auto slopes = pixel_slopes(camera, edge.p_C, problem.centre);
    if (!free_zoom) slopes.col(log_zoom).setZero();
    slopes.col(widening) = edge.normal;
    const Step along = slopes.transpose() * edge.normal;
    problem.information += weight * along * along.transpose();
    problem.movement += weight * slopes.transpose() * slopes;
    problem.gradient += weight * offset * along;
  }
  constexpr double kWideningPrior = 0.02;
  problem.information(widening, widening) += kWideningPrior;
  problem.gradient[widening] -= kWideningPrior * widened;
  if (!free_zoom) problem.information(log_zoom, log_zoom) = 1e12;
  return problem;
}

// The linear model holds for small turns and changes of distance only.
Step solve(const LinearProblem& problem) {
  constexpr double kDamping = 0.03;
  constexpr double kLargest = 0.15;  // rad, or a fraction
  const Step step =
      (problem.information + kDamping * problem.movement + 1e-9 * Normal::Identity()).ldlt().solve(problem.gradient);
  const double size = std::max(
      {step.segment<3>(turn).norm(), step.segment<3>(shift).norm() / problem.centre.norm(), std::abs(step[log_zoom])});
  return step * std::min(1.0, kLargest / size);
}

Placement moved(const Placement& placement, const Step& step, const Eigen::Vector3d& centre) {
  const Eigen::Vector3d turning = step.segment<3>(turn);
  const Pose motion = Eigen::Translation3d(centre + step.segment<3>(shift)) *
                      Eigen::AngleAxisd(turning.norm(), turning.normalized()) * Eigen::Translation3d(-centre);
  return {placement.X_WC * motion.inverse(), placement.zoom * std::exp(step[log_zoom])};
}

// Errors along an outline go together, so each view counts as a few measurements, not as its hundreds of pixels.
void estimate_errors(OutlineFit& fit, const LinearProblem& problem, std::size_t views) {
  constexpr double kMeasurementsPerView = 4;
  const double variance = std::pow(std::max(0.5, 1.5 * problem.median_offset), 2) / (kMeasurementsPerView * views);
  const Normal covariance =
      variance * (problem.information + 1e-9 * Normal::Identity()).ldlt().solve(Normal::Identity());
  const auto worst = [&](int first) {
    return std::sqrt(Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>()
                         .computeDirect(covariance.block<3, 3>(first, first))
                         .eigenvalues()
                         .maxCoeff());
  };
  fit.distance = problem.centre.norm();
  fit.rotation_error = worst(turn);
  fit.position_error = worst(shift) / fit.distance;
  fit.zoom_error = std::sqrt(covariance(log_zoom, log_zoom));
}

}  // namespace

OutlineFit fit_outline(const Evidence& evidence, Placement start, const FitOptions& options) {
  OutlineFit fit{std::move(start)};
  double widened = 0;
  for (std::size_t index = 0; index < options.reaches.size(); ++index) {
    const std::vector<SurfaceImage> rendered = evidence.render(fit.placement, options.threads);
    const OutlineEdges edges = find_edges(evidence, rendered, options.reaches[index]);
    if (edges.found.size() < kFewestEdges) break;
    const LinearProblem problem = linearise(edges.found, evidence.camera(fit.placement), widened, options.free_zoom);
    if (index + 1 == options.reaches.size()) {
      const auto near = [&](const OutlineEdge& edge) { return std::abs(edge.offset - widened) <= 2; };
      fit.support =
          std::min(1.0, static_cast<double>(std::ranges::count_if(edges.found, near)) / std::max(1, edges.sought));
      fit.overlap = evidence.overlap(rendered);
      fit.residual = problem.median_offset;
      estimate_errors(fit, problem, rendered.size());
    }
    const Step step = solve(problem);
    fit.placement = moved(fit.placement, step, problem.centre);
    widened += step[widening];
  }
  return fit;
}

}  // namespace tvla
