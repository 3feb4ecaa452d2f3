#pragma once

#include <array>
#include <span>
#include <vector>

#include "tvla/image.h"

namespace tvla {

/// The mean red, green and blue, from 0 to 255, of each cell of a 3 x 3 grid over a frame that is centred on a black
/// square. A frame that a client has already scaled and padded therefore gives the same values.
using Thumbnail = std::array<double, 27>;

Thumbnail thumbnail_of(const ImageView& frame);

/// What a camera's pictures usually look like: the mean and the deviation of each value of their thumbnails.
struct PictureSummary {
  std::vector<int> mean;  ///< Empty if nothing is known.
  std::vector<int> deviation;

  static PictureSummary of(std::span<const Thumbnail> thumbnails);

  /// How far a picture is from the usual, as a root mean square in deviations. The camera's own are near 1 or below.
  double distance_to(const Thumbnail& thumbnail) const;
};

}  // namespace tvla
