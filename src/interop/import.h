#pragma once

#include <optional>
#include <string>

#include "core/config.h"
#include "core/safetensors.h"

namespace tvla {

/// What is left empty is not needed, or is found in the checkpoint.
struct ImportOptions {
  fs::path checkpoint;
  fs::path tokenizer;
  fs::path out;
  std::string preset;           ///< A name in configs/presets, or a YAML file. It says what openpi's files do not.
  fs::path statistics;          ///< In place of the checkpoint's own.
  fs::path base;                ///< The checkpoint that a PEFT adapter was trained on.
  std::string lerobot_version;  ///< That trained the policy, such as "0.4.4".
  std::optional<DataType> storage;
  Overrides overrides;  ///< Over the bundle's settings.
};

/// Writes a LeRobot or openpi checkpoint as a bundle, one tensor at a time, and returns a summary.
Json import_checkpoint(const ImportOptions& options);

}  // namespace tvla
