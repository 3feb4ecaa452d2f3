#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/image.h"
#include "core/image_geometry.h"

namespace tvla {

/// An image file's pixels, turned as its EXIF orientation says, or nothing if it is damaged.
std::optional<Image> decode_image(std::string_view encoded);

/// Whether an image file has one channel of more than 8 bits.
bool is_depth_image(std::string_view encoded);

/// The order of an image file's channels, if it says. XPolicyLab marks the JPEG files whose red and blue are right.
std::optional<ChannelOrder> stated_order(std::string_view encoded);

std::string encode_png(const Image& image);

Image transposed(const Image& image);

constexpr Flip flip_of(bool of_x, bool of_y) {
  if (of_x) return of_y ? Flip::both : Flip::horizontal;
  return of_y ? Flip::vertical : Flip::none;
}

/// Flips `image` in place, and turns it from `order` to RGB.
void reorient(Image& image, Flip flip, ChannelOrder order);

}  // namespace tvla
