#include "labels/camera_mount.h"

#include "core/errors.h"
#include "kinematics/pose_file.h"

namespace tvla {
namespace {

bool is_optical(const std::string& frame) { return frame.find("optical") != std::string::npos; }

void check_direction(const Config& section, const PoseFile& file, PoseDirection given) {
  std::optional<bool> child_is_camera = file.child_is_camera;
  if (!child_is_camera && !file.child.empty() && is_optical(file.child) != is_optical(file.parent)) {
    child_is_camera = is_optical(file.child);
  }
  if (!child_is_camera) return;
  const PoseDirection stated = *child_is_camera ? PoseDirection::camera_in_world : PoseDirection::world_to_camera;
  if (stated != given) {
    section.reject("file",
                   fmt::format("says that its pose is {0}; set `direction: {0}`", name_of(stated, kPoseDirections)));
  }
}

// By ROS's convention an optical frame has `optical` in its name, and a body's frame ends in `_link`.
void check_axes(const Config& section, const PoseFile& file, const std::string& camera_frame, CameraAxes given) {
  if (!file.axes.empty()) {
    if (file.axes == name_of(given, kCameraAxes)) return;
    section.reject("file",
                   fmt::format("says that its axes are {}, and `axes` is {}", file.axes, name_of(given, kCameraAxes)));
  }
  if (!is_optical(camera_frame) && !camera_frame.ends_with("_link")) return;
  const CameraAxes implied = is_optical(camera_frame) ? CameraAxes::optical : CameraAxes::ros_body;
  if (implied != given) {
    section.reject("file",
                   fmt::format("is the pose of `{}`, which by its name has `axes: {}`; set that, or if the name "
                               "misleads, add `axes: {}` to the file",
                               camera_frame, name_of(implied, kCameraAxes), name_of(given, kCameraAxes)));
  }
}

// In a scene of several arms, the link of each is `ARM/frame`. A frame of ROS 1 may start with a slash.
std::vector<std::string> links_called(const Robot& robot, std::string frame) {
  if (!frame.starts_with('/')) frame.insert(0, "/");
  std::vector<std::string> names;
  for (const Link& link : robot.links) {
    if (("/" + link.name).ends_with(frame)) names.push_back(link.name);
  }
  return names;
}

bool moves(const Robot& robot, const std::string& name) {
  for (int link = name.empty() ? -1 : robot.link_index(name); link >= 0; link = robot.links[link].parent) {
    if (robot.links[link].motion != JointKind::fixed) return true;
  }
  return false;
}

// The link that the file's pose is in, or nothing for the world.
std::string choose_link(const Config& section, const PoseFile& file, const std::string& frame, const std::string& given,
                        const Robot& robot) {
  const std::vector<std::string> named = links_called(robot, frame);
  if (!given.empty()) {
    if (!named.empty() && std::ranges::find(named, given) == named.end()) {
      section.reject(
          "file",
          fmt::format("gives the camera in `{}`, and `camera.pose.link` is `{}`; remove that key, or correct it", frame,
                      given));
    }
    if (named.empty() && file.on_hand == false && moves(robot, given)) {
      section.reject(
          "file",
          fmt::format("is of a fixed camera, and `camera.pose.link` puts it on `{}`, which moves; remove that key",
                      given));
    }
    return given;
  }
  if (named.size() == 1) return named.front();
  if (named.size() > 1) {
    section.reject("file", fmt::format("gives the camera in `{}`; set `camera.pose.link` to one of: {}", frame,
                                       fmt::join(named, ", ")));
  }
  if (file.on_hand.value_or(false)) {
    const std::string where = frame.empty() ? "the robot's hand" : fmt::format("`{}`, which the URDF lacks", frame);
    section.reject(
        "file",
        fmt::format("is of a camera that rides on {}; set `camera.pose.link` to the link that has that frame", where));
  }
  // A fixed camera is measured from the robot's base, by whatever name, and that is often the world's origin.
  const bool base_is_world = std::ranges::all_of(
      robot.links, [](const Link& link) { return link.parent >= 0 || link.X_PL.isApprox(Pose::Identity()); });
  const bool is_world = frame.empty() || frame.ends_with("world") || frame.ends_with("map") ||
                        (base_is_world && (file.on_hand.has_value() || frame.find("base") != std::string::npos));
  if (!is_world) {
    section.reject(
        "file",
        fmt::format(
            "gives the camera in `{}`, which the URDF lacks; set `camera.pose.link` to the link that has that frame",
            frame));
  }
  return "";
}

}  // namespace

std::optional<MountedPose> find_camera_pose(const Config& section, const PoseConvention& convention,
                                            const std::string& link, const Robot& robot) {
  const auto path = section.find<fs::path>("file");
  if (!path) {
    const std::optional<Pose> typed = find_pose(section);
    return typed ? std::optional(MountedPose{convention.apply(*typed), link}) : std::nullopt;
  }
  const PoseFile file = PoseFile::read(*path, section.get<std::string>("entry", ""));
  check_direction(section, file, convention.direction);
  const bool child_is_camera = convention.direction == PoseDirection::camera_in_world;
  check_axes(section, file, child_is_camera ? file.child : file.parent, convention.axes);
  const std::string parent = choose_link(section, file, child_is_camera ? file.parent : file.child, link, robot);
  const Pose X_PC = convention.apply(file.pose);
  if (parent.empty() || !link.empty() || moves(robot, parent)) return MountedPose{X_PC, parent};
  // A camera on a link that never moves is fixed in the world, and is checked as such.
  const std::vector<Pose> X_WL = link_poses(robot, std::vector<double>(robot.joints.size()));
  return MountedPose{X_WL[robot.link_index(parent)] * X_PC};
}

}  // namespace tvla
