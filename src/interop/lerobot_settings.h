#pragma once

#include "bundle/policy_spec.h"
#include "interop/import.h"

namespace tvla {

/// Everything that LeRobot's `config.json` and saved processors in `folder` say about a policy of these `sizes`.
/// Rejects what tvla would not reproduce.
PolicySpec read_lerobot_settings(const fs::path& folder, const ModelConfig& sizes, const ImportOptions& options);

/// Rejects a `config.json` of a network other than the pi0.5 that tvla implements.
void require_plain_pi05(const Json& config, const std::string& source);

/// LeRobot's rule: an action is relative unless its name contains one of the `excluded` words, in any case.
bool is_relative_in_lerobot(std::string name, const std::vector<std::string>& excluded);

}  // namespace tvla
