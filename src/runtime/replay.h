#pragma once

#include "core/files.h"
#include "tvla/policy.h"

namespace tvla {

/// Runs the recorded frames of a safetensors file through one Rollout, in order. For N frames it holds:
///
///   images.<camera>  u8 [N, height, width, 3], RGB
///   state            f32 or f64 [N, state width]
///   time             f64 [N], s; without it, frames are one history gap apart, or else one replan interval
///   act              bool [N]: false for a frame that was only observed; without it, every frame is a call
///   noise            f32 [calls, horizon, padded action width]; without it, noise is drawn from the seed
///
/// and the metadata `task` and, optionally, `seed`, and `earlier_task` for the frames before number `task_from`.
/// A Controller's dump adds real-time chunking:
///
///   guidance         f64 [calls, horizon, action width], of which each call uses the first `guidance_rows`
///   guidance_rows, guidance_committed   i32 [calls]
std::vector<ActionChunk> replay(const Policy& policy, const fs::path& observations);

/// Writes `actions`, f32 [calls, horizon, action width].
void write_actions(const fs::path& file, std::span<const ActionChunk> chunks);

/// Rejects a path at which `write_actions` would replace anything but earlier actions.
void require_room_for_actions(const fs::path& file);

}  // namespace tvla
