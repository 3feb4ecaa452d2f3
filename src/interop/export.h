#pragma once

#include "core/config.h"
#include "core/image_geometry.h"

namespace tvla {

enum class ExportFormat { lerobot, openpi };

struct ExportOptions {
  fs::path bundle;
  fs::path out;  ///< Absent or empty.
  ExportFormat format = ExportFormat::lerobot;
  bool any_size = false;                ///< The reader has been patched to build a model of the bundle's sizes.
  Overrides overrides;                  ///< Over the bundle's settings.
  std::optional<ImageSize> frame_size;  ///< Of the cameras; LeRobot needs it to antialias.
};

/// Writes a bundle in another project's PyTorch layout, and returns a summary.
/// Rejects a policy that would act differently there.
Json export_bundle(const ExportOptions& options);

}  // namespace tvla
