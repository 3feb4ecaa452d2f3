#pragma once

#include <string_view>

#include "core/image.h"

namespace tvla {

/// A caller's pixels as packed RGB. Rejects, naming `camera`, a view that is empty, huge or has too short a stride.
Image copy_as_rgb(const ImageView& view, std::string_view camera);

}  // namespace tvla
