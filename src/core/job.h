#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/config.h"

namespace tvla {

/// The one YAML file that drives `label`, `calibrate`, `train` and `eval`.
struct Job {
  Config config;
  fs::path output;  ///< Everything the job writes goes under this folder.
  std::uint64_t seed = 0;

  static Job load(const fs::path& file, const Overrides& overrides = {});

  fs::path labels_folder() const { return output / "labels"; }

  /// Call once the command has read its settings, before it does any work. Rejects unknown keys, but lets pass
  /// the sections that the command has not opened, which belong to the other commands.
  void reject_unread() const;
};

}  // namespace tvla
