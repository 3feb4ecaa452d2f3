#pragma once

#include <cstdint>
#include <vector>

#include "tvla/image.h"

namespace tvla {

/// RGB pixels, top row first, with no padding between rows.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;

  Image() = default;
  Image(int columns, int rows) : width(columns), height(rows), pixels(std::size_t{3} * columns * rows) {}

  ImageView view() const { return {pixels.data(), width, height}; }
};

}  // namespace tvla
