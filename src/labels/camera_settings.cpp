#include "labels/camera_settings.h"

#include <charconv>

#include "core/errors.h"

namespace tvla {
namespace {

constexpr Named<Reshaping> kReshapings[] = {{"same_shape", Reshaping::same_shape},
                                            {"stretch", Reshaping::stretch},
                                            {"crop", Reshaping::crop},
                                            {"pad", Reshaping::pad}};

Camera read_numbers(const Config& section) {
  const double fx = section.within("fx", std::nullopt, 1.0, 1e6);
  return {.fx = fx,
          .fy = section.within("fy", fx, 1.0, 1e6),
          .cx = section.get<double>("cx"),
          .cy = section.get<double>("cy")};
}

// With no size stated, only the principal point can tell that the calibration belongs to another resolution.
Camera assume_size(Camera camera, ImageSize size) {
  constexpr double kFurthestFromCentre = 0.1;
  if (std::abs(camera.cx / size.width - 0.5) > kFurthestFromCentre ||
      std::abs(camera.cy / size.height - 0.5) > kFurthestFromCentre) {
    reject(
        "the calibration states no image size, and its principal point ({:.0f}, {:.0f}) is far from the centre of "
        "{} x {}; set `size: [width, height]` in the intrinsics to the size that was calibrated",
        camera.cx, camera.cy, size.width, size.height);
  }
  camera.width = size.width;
  camera.height = size.height;
  return camera;
}

}  // namespace

Intrinsics Intrinsics::read(const Config& section, const std::optional<fs::path>& file) {
  Intrinsics intrinsics{.resize = section.choice("resize", kReshapings, Reshaping::same_shape)};
  if (file) {
    intrinsics.camera = read_camera(*file, {section.get<std::string>("entry", ""), section.get("rectified", false)});
  } else if (section.find<double>("fovy_degrees")) {
    intrinsics.fovy = section.within("fovy_degrees", std::nullopt, 0.1, 170.0) * kDegree;
  } else {
    intrinsics.camera = read_numbers(section);
  }
  if (const auto size = section.find<std::vector<int>>("size")) {
    if (size->size() != 2 || std::ranges::min(*size) < 1 || std::ranges::max(*size) > 16384) {
      section.reject("size", "must be [width, height], each from 1 to 16384 pixels");
    }
    intrinsics.camera.width = size->front();
    intrinsics.camera.height = size->back();
  }
  if (const auto coefficients = section.find<std::vector<double>>("distortion")) {
    intrinsics.camera.set_distortion(section.get<std::string>("distortion_model"), *coefficients,
                                     "`camera.intrinsics`");
  }
  return intrinsics;
}

Camera Intrinsics::at(ImageSize size) const {
  Camera stated = camera;
  if (fovy) {
    const ImageSize own = camera.width == 0 ? size : ImageSize{camera.width, camera.height};
    stated = Camera::from_field_of_view(own.width, own.height, *fovy);
    stated.lens = camera.lens;
    stated.distortion = camera.distortion;
  }
  if (stated.width == 0) return assume_size(stated, size);

  const double x = static_cast<double>(size.width) / stated.width;
  const double y = static_cast<double>(size.height) / stated.height;
  if (resize == Reshaping::same_shape && std::abs(x / y - 1) > 0.01) {
    reject(
        "the camera was calibrated at {} x {}, and the images are {} x {}; set `resize` in the intrinsics to stretch, "
        "crop or pad, whichever made the one from the other",
        stated.width, stated.height, size.width, size.height);
  }
  if (resize == Reshaping::same_shape || resize == Reshaping::stretch) return stated.resized(size.width, size.height);
  const double scale = resize == Reshaping::crop ? std::max(x, y) : std::min(x, y);
  return stated.recentred(std::lround(size.width / scale), std::lround(size.height / scale))
      .resized(size.width, size.height);
}

CameraPoses CameraPoses::read(const Config& section) {
  CameraPoses poses{.convention = PoseConvention::read(section),
                    .link = section.get<std::string>("link", ""),
                    .column = section.get<std::string>("column", "")};
  if (!poses.column.empty()) {
    poses.layout = section.choice("layout", kPoseLayouts);
    return poses;
  }
  if (const auto given = find_pose(section)) poses.X_PC = poses.convention.apply(*given);
  const Config episodes = section.section("episodes");
  for (const std::string& key : episodes.keys()) {
    std::int64_t id = 0;
    const auto given = find_pose(episodes.section(key));
    if (std::from_chars(key.data(), key.data() + key.size(), id).ptr != key.data() + key.size() || !given) {
      episodes.reject(key, "must be an episode's number, with its pose below it");
    }
    poses.X_PC_by_episode[id] = poses.convention.apply(*given);
  }
  if (!poses.X_PC && poses.X_PC_by_episode.empty()) {
    section.reject("position", "is missing; give it and a rotation, or `matrix`, `file`, `episodes` or `column`");
  }
  return poses;
}

CameraRig CameraRig::read(const Config& section) {
  CameraRig rig{.name = section.get<std::string>("name", ""), .flip = section.choice("flip", kFlips, Flip::none)};
  const Config intrinsics = section.section("intrinsics");
  if (!intrinsics.keys().empty()) rig.intrinsics = Intrinsics::read(intrinsics, intrinsics.find<fs::path>("file"));
  const Config pose = section.section("pose");
  if (!pose.keys().empty()) rig.poses = CameraPoses::read(pose);
  return rig;
}

}  // namespace tvla
