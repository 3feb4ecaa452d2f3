#include "labels/urdf_inspection.h"

#include "core/errors.h"
#include "labels/robot_settings.h"
#include "tvla/kinematics/mesh.h"

namespace tvla {

Json describe_urdf(const fs::path& file, const Config& settings) {
  const UrdfOptions options = read_urdf_options(settings);
  settings.reject_unread();
  const Robot robot = load_urdf(file, options);
  Json joints = Json::object();
  for (const Joint& joint : robot.joints) {
    const bool turns = joint.kind == JointKind::revolute;
    joints[joint.name] = std::isinf(joint.lower)
                             ? fmt::format("{}, no limits", turns ? "revolute" : "prismatic")
                             : fmt::format("{} to {} {}", joint.lower, joint.upper, turns ? "rad" : "m");
  }
  Json links = Json::object();
  std::size_t triangles = 0;
  for (const Link& link : robot.links) {
    const std::size_t own = link_mesh(link).triangles.size();
    links[link.name] = own;
    triangles += own;
  }
  return {
      {"root", robot.links.front().name}, {"joints", joints}, {"triangles", triangles}, {"triangles_by_link", links}};
}

}  // namespace tvla
