#include "labels/calibration/calibration_output.h"

#include <opencv2/imgproc.hpp>

#include "labels/pictures.h"

namespace tvla {
namespace {

Json matrix(int rows, int columns, const std::vector<double>& values) {
  return {{"rows", rows}, {"cols", columns}, {"data", values}};
}

}  // namespace

std::string calibration_text(const std::string& camera_name, const Camera& camera, const Pose& X_WC) {
  const bool fisheye = camera.lens == Lens::fisheye;
  const int terms = fisheye ? 4 : 8;
  const Eigen::Matrix<double, 3, 3, Eigen::RowMajor> rotation = X_WC.linear();
  const Eigen::Vector3d position = X_WC.translation();
  return to_yaml(
      {{"format_version", kCalibrationVersion},
       {"camera_name", camera_name},
       {"image_width", camera.width},
       {"image_height", camera.height},
       {"camera_matrix", matrix(3, 3, {camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1})},
       {"distortion_model", fisheye ? "equidistant" : "rational_polynomial"},
       {"distortion_coefficients", matrix(1, terms, {camera.distortion.begin(), camera.distortion.begin() + terms})},
       {"axes", "optical"},
       {"direction", "camera_in_world"},
       {"rotation", matrix(3, 3, {rotation.data(), rotation.data() + rotation.size()})},
       {"translation", {position.x(), position.y(), position.z()}}});
}

void write_fit_overlays(const Footage& footage, const Renderer& renderer, const Pose& X_WC, const fs::path& folder) {
  const int count = std::min<int>(8, std::ssize(footage.views));
  for (int index = 0; index < count; ++index) {
    const View& view = footage.views[spread(index, count, std::ssize(footage.views))];
    cv::Mat picture = to_picture(view.picture ? *view.picture : *view.mask, renderer.camera());
    draw_robot(picture, renderer.render(view.X_WL, X_WC));
    if (view.mask) {
      const cv::Mat mask = to_mask(*view.mask);
      cv::Mat inner;
      cv::erode(mask, inner, {});
      picture.setTo(cv::Scalar(255, 0, 0), mask != inner);
    }
    write_png(folder / (view.name + ".png"), picture);
  }
}

double mask_iou(const Footage& footage, const Renderer& renderer, const Pose& X_WC) {
  double sum = 0;
  for (const View& view : footage.views)
    sum += intersection_over_union(to_mask(*view.mask), silhouette(renderer.render(view.X_WL, X_WC)));
  return sum / static_cast<double>(footage.views.size());
}

Json describe_fit(const SearchResult& result, const Camera& camera, bool free_zoom) {
  const OutlineFit& fit = result.fit;
  const Eigen::Vector3d position = fit.placement.X_WC.translation();
  const Eigen::Quaterniond rotation(fit.placement.X_WC.linear());
  Json report = {{"position", {position.x(), position.y(), position.z()}},
                 {"quaternion_xyzw", {rotation.x(), rotation.y(), rotation.z(), rotation.w()}},
                 {"focal_length_px", camera.fx},
                 {"residual_px", fit.residual * result.pixel},
                 {"outline_on_edges", fit.support},
                 {"rotation_error_degrees", fit.rotation_error / kDegree},
                 {"distance_error_m", fit.position_error * fit.distance}};
  if (free_zoom) report["focal_length_error_px"] = fit.zoom_error * camera.fx;
  return report;
}

}  // namespace tvla
