#pragma once

#include "core/config.h"

namespace tvla {

/// For `tvla inspect`. Reads every mesh. `settings` may hold the keys of `read_urdf_options`.
Json describe_urdf(const fs::path& file, const Config& settings);

}  // namespace tvla
