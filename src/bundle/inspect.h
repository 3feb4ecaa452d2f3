#pragma once

#include "core/config.h"

namespace tvla {

bool is_bundle(const fs::path& folder);

/// Opens a bundle, checks that every weight is finite, and says what it holds.
Json inspect_bundle(const fs::path& folder, const Overrides& overrides);

}  // namespace tvla
