#pragma once

#include <cstddef>
#include <cstdint>

namespace tvla {

enum class ChannelOrder { rgb, bgr };

/// The caller's pixels: three bytes each, top row first. A function that takes a view is done with it on return.
struct ImageView {
  const std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  std::size_t stride = 0;  ///< Bytes from one row to the next; 0 means 3 x width.
  ChannelOrder order = ChannelOrder::rgb;

  std::size_t row_bytes() const { return stride != 0 ? stride : 3 * static_cast<std::size_t>(width); }
  const std::uint8_t* row(int y) const { return data + static_cast<std::size_t>(y) * row_bytes(); }
};

}  // namespace tvla
