#pragma once

#include "core/json.h"

namespace tvla {

/// Makes `folder` a place for the output of `tvla <command>`, by a marker file. Rejects one that holds anything else.
/// Several processes may claim one folder at once.
void claim_folder(const fs::path& folder, std::string_view command);

/// Whether `path` is a label file, a dataset's folder of them, or a job's folder of those.
bool is_label_set(const fs::path& path);

/// For `tvla inspect`. Reads every label, and rejects a damaged file.
Json describe_label_set(const fs::path& path);

}  // namespace tvla
