#pragma once

#include "core/files.h"

namespace tvla {

/// Makes `folder` a place for the output of `tvla <command>`, by a marker file. Rejects one that holds anything else.
/// Several processes may claim one folder at once.
void claim_folder(const fs::path& folder, std::string_view command);

bool is_claimed_by(const fs::path& folder, std::string_view command);

}  // namespace tvla
