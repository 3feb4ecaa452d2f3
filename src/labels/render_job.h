#pragma once

#include "core/config.h"

namespace tvla {

struct RenderRequest {
  fs::path urdf;
  fs::path camera;
  std::vector<double> pose;  ///< x y z qx qy qz qw of the optical frame in the root link
  std::vector<double> joints;
  fs::path mask;  ///< Written unless empty.
  fs::path over;  ///< Drawn on and written to `out`, unless empty.
  fs::path out;
};

/// `tvla render`. `settings` may hold the keys of `read_urdf_options`, and those of `camera.intrinsics` that go with a
/// file.
Json run_render(const RenderRequest& request, const Config& settings);

}  // namespace tvla
