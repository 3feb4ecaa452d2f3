#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/image.h"
#include "core/image_geometry.h"

namespace tvla {

/// How a file says that its stored picture must be turned or mirrored to be shown: a transposition, then a flip.
struct Turn {
  bool transposes = false;
  Flip flip = Flip::none;

  /// From a video's 3 x 3 display matrix. Nothing if it turns by other than a multiple of 90 degrees.
  static std::optional<Turn> of_display_matrix(std::span<const std::int32_t, 9> matrix);
  /// From the Orientation tag of EXIF data, which starts at its TIFF header.
  static Turn of_exif(std::string_view exif);

  ImageSize apply(ImageSize stored) const { return transposes ? ImageSize{stored.height, stored.width} : stored; }
  Image apply(Image stored) const;
};

}  // namespace tvla
