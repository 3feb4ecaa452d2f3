#pragma once

#include "core/json.h"

namespace tvla {

/// Whether `path` is a label file, a dataset's folder of them, or a job's folder of those.
bool is_label_set(const fs::path& path);

/// For `tvla inspect`. Reads every label, and rejects a damaged file.
Json describe_label_set(const fs::path& path);

}  // namespace tvla
