#pragma once

#include <urdf_model/model.h>

#include <memory>

#include "core/files.h"
#include "tvla/kinematics/robot.h"

namespace tvla {

/// urdfdom's model of a file, with only the shapes that `options` draws. Rejects xacro, and whatever urdfdom would
/// pass over although it bears on those shapes or on the joints.
std::shared_ptr<const urdf::ModelInterface> parse_urdf(const fs::path& file, const UrdfOptions& options);

}  // namespace tvla
