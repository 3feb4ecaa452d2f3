#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/image.h"
#include "core/image_geometry.h"

namespace tvla {

/// An image file's pixels, or nothing if it is damaged.
std::optional<Image> decode_image(std::string_view encoded);

std::string encode_png(const Image& image);

/// Flips `image` in place, and turns it from `order` to RGB.
void reorient(Image& image, Flip flip, ChannelOrder order);

}  // namespace tvla
