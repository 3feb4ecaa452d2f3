#include "labels/pose_settings.h"

#include "core/errors.h"
#include "kinematics/pose_file.h"

namespace tvla {
namespace {

constexpr Named<PoseLayout> kRotationKeys[] = {
    {"rpy", PoseLayout::xyz_rpy}, {"quaternion_xyzw", PoseLayout::xyz_xyzw}, {"quaternion_wxyz", PoseLayout::xyz_wxyz}};

bool is_over_a_turn(double radians) { return std::abs(radians) > 361 * kDegree; }

// The complaints about numbers do not know their line; this gives them the key's.
Pose located(const Config& section, std::string_view key, std::span<const double> row, PoseLayout layout) try {
  return pose_from_row(row, layout, "is not a pose");
} catch (const InputError& error) {
  section.reject(key, error.what());
}

// One list of numbers, or a list of rows, which Config has no type for.
std::vector<double> read_rows(const Config& section, const std::string& key) {
  section.skip(key);
  const Json written = section.resolved().at(key).flatten();
  std::vector<double> numbers;
  for (const Json& value : written) {
    if (!value.is_number()) section.reject(key, "must be a list of numbers, or a list of rows of them");
    numbers.push_back(value);
  }
  return numbers;
}

}  // namespace

PoseConvention PoseConvention::read(const Config& section) {
  return {section.choice("axes", kCameraAxes), section.choice("direction", kPoseDirections)};
}

Pose PoseConvention::apply(const Pose& given) const {
  return to_optical(direction == PoseDirection::camera_in_world ? given : given.inverse(), axes);
}

Pose PoseConvention::undo(const Pose& X_PC) const {
  const Pose turned = X_PC * to_optical(Pose::Identity(), axes).inverse();
  return direction == PoseDirection::camera_in_world ? turned : turned.inverse();
}

Pose pose_from_row(std::span<const double> row, PoseLayout layout, const std::string& source) {
  if (layout == PoseLayout::matrix) return pose_from_matrix(row, source);
  const std::size_t needed = layout == PoseLayout::xyz_rpy ? 6 : 7;
  if (row.size() != needed) {
    reject("{}: {} takes {} numbers, not {}", source, name_of(layout, kPoseLayouts), needed, row.size());
  }
  const Eigen::Vector3d position(row.data());
  if (layout == PoseLayout::xyz_rpy) return checked_pose(rotation_from_rpy(Eigen::Vector3d(&row[3])), position, source);
  const Eigen::Quaterniond turn =
      layout == PoseLayout::xyz_xyzw ? Eigen::Quaterniond(&row[3]) : Eigen::Quaterniond(row[3], row[4], row[5], row[6]);
  return checked_pose(turn, position, source);
}

std::optional<Pose> find_pose(const Config& section) {
  if (const auto file = section.find<fs::path>("file"))
    return PoseFile::read(*file, section.get<std::string>("entry", "")).pose;
  if (section.has("matrix")) return located(section, "matrix", read_rows(section, "matrix"), PoseLayout::matrix);
  const auto position = section.find<std::vector<double>>("position");
  if (position && position->size() != 3) section.reject("position", "must be [x, y, z], in metres");
  std::vector<double> row = position.value_or(std::vector<double>(3));
  for (const auto& [key, layout] : kRotationKeys) {
    const auto rotation = section.find<std::vector<double>>(key);
    if (!rotation) continue;
    if (layout == PoseLayout::xyz_rpy && std::ranges::any_of(*rotation, is_over_a_turn)) {
      section.reject(key, "has an angle of over a whole turn; give radians, not degrees");
    }
    row.insert(row.end(), rotation->begin(), rotation->end());
    return located(section, key, row, layout);
  }
  if (!position) return std::nullopt;
  return Pose(Eigen::Translation3d(Eigen::Vector3d(row.data())));
}

}  // namespace tvla
