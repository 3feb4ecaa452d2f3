#include "core/errors.h"
#include "kinematics/calibration_file.h"
#include "tvla/kinematics/camera.h"

namespace tvla {
namespace {

void set_size(Camera& camera, double width, double height, const CalibrationFile& file) {
  constexpr double kLargestSide = 16384;
  if (std::min(width, height) < 1 || std::max(width, height) > kLargestSide) {
    reject("{}: an image of {} by {} is outside 1 to {} pixels a side", file.name(), width, height, kLargestSide);
  }
  camera.width = static_cast<int>(width);
  camera.height = static_cast<int>(height);
}

Camera read_kalibr(const CalibrationFile& file, const CameraFileOptions& options) {
  if (options.entry.empty() && file.has("cam1.intrinsics")) {
    reject("{} holds several cameras; pick one with `entry`, such as cam0", file.name());
  }
  const std::string entry = (options.entry.empty() ? "cam0" : options.entry) + ".";
  if (options.rectified) reject("{} describes raw images, and cannot be `rectified`", file.name());
  if (const std::string model = file.text(entry + "camera_model"); !model.empty() && model != "pinhole") {
    reject("{}: the camera model `{}` is not supported; calibrate as pinhole-radtan or pinhole-equi", file.name(),
           model);
  }
  const auto k = file.numbers({entry + "intrinsics"}, {4});
  const auto size = file.numbers({entry + "resolution"}, {2});
  Camera camera{.fx = k[0], .fy = k[1], .cx = k[2], .cy = k[3]};
  set_size(camera, size[0], size[1], file);
  if (file.has(entry + "distortion_coeffs")) {
    camera.set_distortion(file.text(entry + "distortion_model"), file.numbers({entry + "distortion_coeffs"}, {}),
                          file.name());
  }
  return camera;
}

Camera read_matrix(const CalibrationFile& file, bool rectified) {
  const auto m = rectified ? file.numbers({"projection_matrix", "p", "P", "P1"}, {12})
                           : file.numbers({"camera_matrix", "cameraMatrix", "k", "K", "M1", "M", "mtx", ""}, {9});
  const std::size_t row = m.size() / 3;
  if (m[row] != 0 || m[2 * row] != 0 || m[2 * row + 1] != 0 || m[2 * row + 2] != 1 || std::abs(m[1]) > 1e-3 * m[0]) {
    reject("{}: the camera matrix must be, row by row, fx 0 cx, 0 fy cy, 0 0 1", file.name());
  }
  return {.fx = m[0], .fy = m[row + 1], .cx = m[2], .cy = m[row + 2]};
}

// Passing over it would give an undistorted camera, and labels that are wrong only towards the edges.
void refuse_unknown_distortion(const CalibrationFile& file) {
  for (const std::string& key : std::views::keys(file.words())) {
    if ((key.starts_with("dist") || key.starts_with("Dist")) && key != "distortion_model" &&
        key.find('.') == std::string::npos) {
      reject("{}: if `{}` holds the distortion, rename it to `distortion_coefficients`; if not, remove it", file.name(),
             key);
    }
  }
}

Camera read_ros_or_opencv(const CalibrationFile& file, const CameraFileOptions& options) {
  Camera camera = read_matrix(file, options.rectified);
  if (file.has_any({"image_width", "width"})) {
    set_size(camera, file.numbers({"image_width", "width"}, {1})[0], file.numbers({"image_height", "height"}, {1})[0],
             file);
  }
  const std::initializer_list<std::string> keys = {
      "distortion_coefficients", "dist_coeffs", "dist_coeff", "distCoeffs", "d", "D", "D1", "dist"};
  if (file.has_any(keys) && !options.rectified) {
    const std::string model = file.text("fisheye_model") == "1" ? "fisheye" : file.text("distortion_model");
    camera.set_distortion(model, file.numbers(keys, {}), file.name());
  } else if (!options.rectified) {
    refuse_unknown_distortion(file);
  }
  return camera;
}

}  // namespace

Camera read_camera(const fs::path& file, const CameraFileOptions& options) {
  const CalibrationFile stored(file);
  const bool kalibr = stored.has("cam0.intrinsics") || !options.entry.empty();
  const Camera camera = kalibr ? read_kalibr(stored, options) : read_ros_or_opencv(stored, options);
  if (camera.fx <= 0 || camera.fy <= 0)
    reject("{}: the focal length is not positive; was the camera calibrated?", stored.name());
  return camera;
}

}  // namespace tvla
