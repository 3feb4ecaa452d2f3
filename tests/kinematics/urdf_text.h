#pragma once

#include "core/errors.h"
#include "support/support.h"
#include "tvla/kinematics/robot.h"

namespace tvla::test {

inline std::string link_text(std::string_view name, std::string_view geometry = "", std::string_view origin = "") {
  if (geometry.empty()) return fmt::format(R"(<link name="{}"/>)", name);
  return fmt::format(R"(<link name="{}"><visual><origin {}/><geometry>{}</geometry></visual></link>)", name, origin,
                     geometry);
}

/// The joint is named after its child, with "_joint" behind.
inline std::string joint_text(std::string_view type, std::string_view parent, std::string_view child,
                              std::string_view rest = "") {
  return fmt::format(R"(<joint name="{2}_joint" type="{0}"><parent link="{1}"/><child link="{2}"/>{3})"
                     R"(<limit lower="-3" upper="3" effort="1" velocity="1"/></joint>)",
                     type, parent, child, rest);
}

inline Robot load_text(const TemporaryFolder& folder, std::string_view body, const UrdfOptions& options = {}) {
  write_file(folder / "robot.urdf", fmt::format(R"(<robot name="r">{}</robot>)", body));
  return load_urdf(folder / "robot.urdf", options);
}

}  // namespace tvla::test
