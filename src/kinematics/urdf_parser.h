#pragma once

#include <urdf_model/model.h>

#include <memory>

#include "core/files.h"

namespace tvla {

/// urdfdom's model of a file. Rejects xacro, and the errors after which urdfdom would carry on with part of a link.
std::shared_ptr<const urdf::ModelInterface> parse_urdf(const fs::path& file);

}  // namespace tvla
