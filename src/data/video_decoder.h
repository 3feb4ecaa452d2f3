#pragma once

#include <span>
#include <vector>

#include "core/image.h"
#include "data/video_index.h"

namespace tvla {

/// The RGB pictures of `frames`, in that order and turned as the video says. Runs on the calling thread, with a
/// decoder from a shared pool.
std::vector<Image> decode_frames(const VideoIndex& video, std::span<const int> frames);

}  // namespace tvla
