#pragma once

#include "bundle/policy_spec.h"

namespace tvla {

/// Why a format cannot express a policy; empty if it can.
using Obstacles = std::vector<std::string>;

/// The mode in which PyTorch's pi0.5 has the rotary frequencies that these weights expect.
inline std::string_view torch_precision(const PolicySpec& spec) {
  return spec.model.language.bf16_rotary ? "bfloat16" : "float32";
}

Obstacles lerobot_obstacles(const PolicySpec& spec, std::optional<ImageSize> frame_size);
/// Writes `config.json`, both processors and their statistics, and returns the names that LeRobot will use.
Json write_lerobot_settings(const fs::path& folder, const PolicySpec& spec, std::optional<ImageSize> frame_size);

Obstacles openpi_obstacles(const PolicySpec& spec);
/// Writes `config.json`, the statistics and a preset, and returns what openpi's training config has to say.
Json write_openpi_settings(const fs::path& folder, const PolicySpec& spec);

}  // namespace tvla
