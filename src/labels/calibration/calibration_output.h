#pragma once

#include "labels/calibration/pose_search.h"

namespace tvla {

/// YAML that `read_camera` and `read_pose` both read, as does ROS: the optical frame in the world, and the lens.
std::string calibration_text(const std::string& camera_name, const Camera& camera, const Pose& X_WC);

/// Draws the robot into some of the views, with the outline of their masks in red.
void write_fit_overlays(const Footage& footage, const Renderer& renderer, const Pose& X_WC, const fs::path& folder);

/// The mean over the views, which must have masks.
double mask_iou(const Footage& footage, const Renderer& renderer, const Pose& X_WC);

/// The fit, as the command's result.
Json describe_fit(const SearchResult& result, const Camera& camera, bool free_zoom);

}  // namespace tvla
